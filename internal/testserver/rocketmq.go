package testserver

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"nexus/internal/toolcache"
)

// The RocketMQ versions in use.
const (
	RocketMQ5 = "5.5.1"
	RocketMQ4 = "4.9.7"
)

// The account of a cluster with ACL.
const (
	RocketMQAccessKey = "nexus_tester"
	RocketMQSecretKey = "not-a-real-secret"
)

var rocketMQKind = Kind{
	Name: "rocketmq",
	Install: func() error {
		_, err := rocketMQJars(RocketMQ4)
		_, _, clientErr := installJavaClient()
		return errors.Join(err, clientErr)
	},
	StartUsual: func(dir string) (Server, string, error) {
		r, err := RocketMQOptions{UsualPorts: true}.Start(dir)
		return r, `name.srv.addr = "localhost:9876"`, err
	},
}

func rocketMQJars(version string) (string, error) {
	var artifacts []string
	for _, name := range []string{"broker", "namesrv", "tools"} {
		artifacts = append(artifacts, "org.apache.rocketmq:rocketmq-"+name+":"+version)
	}
	jars, err := toolcache.Jars("rocketmq", true, artifacts...)
	return filepath.Join(jars, "*"), err
}

// RocketMQOptions describe a cluster. The zero value is one broker of version 5 that creates topics.
type RocketMQOptions struct {
	Version string
	Brokers int
	ACL     bool
	// Settings are more lines for each broker's configuration.
	Settings []string
	// Tuned runs the brokers with the JVM's full compiler and a large heap, for benchmarks.
	Tuned bool
	// UsualPorts are 9876 and 10911, in place of any free ones.
	UsualPorts bool
}

// RocketMQ is a name server and its brokers, broker-a and so on. A broker's replication port, and in
// version 4 every port, listens on all addresses, because RocketMQ has no setting for it.
type RocketMQ struct {
	RocketMQOptions
	// Address is the name server's, with the host name localhost.
	Address         string
	NameServer      *Process
	BrokerProcesses []*Process
	// Client is RocketMQ's own, an independent witness.
	Client *JavaClient

	nameServerPort, brokerPort int
}

// Start starts the cluster, and returns when every broker is registered.
func (o RocketMQOptions) Start(dir string) (_ *RocketMQ, err error) {
	o.Version, o.Brokers = cmp.Or(o.Version, RocketMQ5), cmp.Or(o.Brokers, 1)
	r := &RocketMQ{RocketMQOptions: o}
	if err := r.configure(dir); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			r.Close()
		}
	}()
	if err := r.NameServer.Start(); err != nil {
		return nil, err
	}
	for _, p := range r.BrokerProcesses {
		err = errors.Join(err, p.Launch())
	}
	if err == nil {
		r.Client, err = startJavaClient(r, dir)
	}
	for _, p := range r.BrokerProcesses {
		if err == nil {
			err = p.Await()
		}
	}
	if err != nil {
		return nil, err
	}
	return r, r.AwaitBrokers()
}

// AwaitBrokers waits until the name server lists every broker.
func (r *RocketMQ) AwaitBrokers() error {
	return Eventually(func() error {
		names, err := r.Client.Do("brokers")
		if err == nil && len(names) < r.Brokers {
			return fmt.Errorf("only %q are registered", names)
		}
		return err
	})
}

// JobOptions are the lines that let a plugin reach the cluster.
func (r *RocketMQ) JobOptions() string {
	options := fmt.Sprintf("name.srv.addr = %q\n", r.Address)
	if r.ACL {
		options += fmt.Sprintf("acl.enabled = true, access.key = %q, secret.key = %q\n", RocketMQAccessKey, RocketMQSecretKey)
	}
	return options
}

// Close implements Server.
func (r *RocketMQ) Close() {
	if r.Client != nil {
		r.Client.close()
	}
	for _, p := range append(r.BrokerProcesses, r.NameServer) {
		p.Kill()
	}
}

func (r *RocketMQ) configure(dir string) error {
	const portsPerBroker = 4 // from its port less 2 to its replication port
	jars, err := rocketMQJars(r.Version)
	if r.nameServerPort, r.brokerPort = 9876, 10911; err == nil && !r.UsualPorts {
		r.nameServerPort, err = FreePorts(1 + portsPerBroker*r.Brokers)
		r.brokerPort = r.nameServerPort + 3
	}
	if err != nil {
		return err
	}
	files := map[string]string{
		"conf/logback_broker.xml": "<configuration/>", "conf/logback_namesrv.xml": "<configuration/>",
		"conf/plain_acl.yml": fmt.Sprintf("accounts:\n- {accessKey: %s, secretKey: %s, admin: true}\n", RocketMQAccessKey, RocketMQSecretKey),
	}
	process := func(name, class string, jvm []string, settings ...string) *Process {
		files[name+".conf"] = strings.Join(append(settings, "bindAddress=127.0.0.1"), "\n")
		command := append([]string{"java", "-Duser.home=" + filepath.Join(dir, name), "-Drocketmq.home.dir=" + dir, "-Djava.net.preferIPv4Stack=true"}, jvm...)
		for _, module := range []string{"java.nio", "sun.nio.ch", "jdk.internal.ref"} {
			command = append(command, "--add-opens", "java.base/"+module+"=ALL-UNNAMED")
		}
		command = append(command, "-cp", jars, "org.apache.rocketmq."+class, "-c", filepath.Join(dir, name+".conf"))
		return &Process{Command: command, Log: filepath.Join(dir, name+".log"), Ready: "boot success"}
	}
	r.Address = fmt.Sprint("localhost:", r.nameServerPort)
	r.NameServer = process("namesrv", "namesrv.NamesrvStartup", smallJVM, fmt.Sprint("listenPort=", r.nameServerPort))
	jvm := smallJVM
	if r.Tuned {
		jvm = []string{"-Xms2g", "-Xmx2g", "-XX:+UseParallelGC"}
	}
	for i := range r.Brokers {
		name, port := fmt.Sprintf("broker-%c", 'a'+i), r.brokerPort+portsPerBroker*i
		settings := []string{
			"brokerName=" + name, "brokerIP1=127.0.0.1", "brokerIP2=127.0.0.1", fmt.Sprint("namesrvAddr=127.0.0.1:", r.nameServerPort),
			fmt.Sprint("listenPort=", port), fmt.Sprint("haListenPort=", port+1), "storePathRootDir=" + filepath.Join(dir, name, "store"),
			"autoCreateTopicEnable=true", "timerWheelEnable=false", "diskMaxUsedSpaceRatio=95", "registerNameServerPeriod=10000",
		}
		if r.ACL {
			settings = append(settings, r.aclSettings()...)
		}
		r.BrokerProcesses = append(r.BrokerProcesses, process(name, "broker.BrokerStartup", jvm, append(settings, r.Settings...)...))
	}
	err = os.MkdirAll(filepath.Join(dir, "conf"), 0o755)
	for name, content := range files {
		err = errors.Join(err, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o644))
	}
	return err
}

// smallJVM starts quickly, and leaves room for several servers.
var smallJVM = []string{"-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1"}

func (r *RocketMQ) aclSettings() []string {
	if r.Version == RocketMQ4 {
		return []string{"aclEnable=true"}
	}
	const providers = "org.apache.rocketmq.auth.authentication.provider."
	return []string{
		"authenticationEnabled=true", "authenticationProvider=" + providers + "DefaultAuthenticationProvider",
		"authenticationMetadataProvider=" + providers + "LocalAuthenticationMetadataProvider",
		fmt.Sprintf(`initAuthenticationUser={"username":%q,"password":%q}`, RocketMQAccessKey, RocketMQSecretKey),
		fmt.Sprintf(`innerClientAuthenticationCredentials={"accessKey":%q,"secretKey":%q}`, RocketMQAccessKey, RocketMQSecretKey),
	}
}
