package testserver

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"nexus/internal/toolcache"
)

const hadoopVersion = "3.4.1"

var hadoopKind = Kind{
	Name: "hadoop",
	Install: func() error {
		_, kdcErr := installKDC()
		_, metastoreErr := installMetastore(MetastoreNew)
		_, clientErr := installIcebergClient()
		return errors.Join(kdcErr, metastoreErr, clientErr)
	},
	StartUsual: func(dir string) (Server, string, error) {
		h, err := StartHadoop(dir)
		if err != nil {
			return nil, "", err
		}
		return h, fmt.Sprintf("uri = %q, iceberg.hadoop-conf-path = %q, %s", h.Metastore.URI, h.Conf, strings.TrimSpace(h.KDC.JobOptions("etl"))), nil
	},
}

// hadoopJars returns a class path.
func hadoopJars() (string, error) {
	const group = "org.apache.hadoop:hadoop-"
	core, err := toolcache.Jars("hadoop", true, group+"hdfs:"+hadoopVersion, group+"common:"+hadoopVersion, group+"hdfs-client:"+hadoopVersion)
	mapReduce, mapReduceErr := toolcache.Jars("mapreduce", false, group+"mapreduce-client-core:"+hadoopVersion)
	return classPath(core+"/*", mapReduce+"/*"), errors.Join(err, mapReduceErr)
}

func classPath(parts ...string) string { return strings.Join(parts, string(os.PathListSeparator)) }

// siteFile is Hadoop's XML for settings written as key=value, with white space between them.
func siteFile(settings ...string) string {
	var site strings.Builder
	for setting := range strings.FieldsSeq(strings.Join(settings, " ")) {
		name, value, _ := strings.Cut(setting, "=")
		fmt.Fprintf(&site, "<property><name>%s</name><value>%s</value></property>\n", name, value)
	}
	return "<configuration>\n" + site.String() + "</configuration>\n"
}

const log4jSettings = `log4j.rootLogger=INFO,out
log4j.appender.out=org.apache.log4j.ConsoleAppender
log4j.appender.out.layout=org.apache.log4j.SimpleLayout
`

// javaIn returns the command of a small JVM that asks no DNS server. dir takes its files.
func javaIn(dir string, args ...string) ([]string, error) {
	host, err := os.Hostname()
	err = errors.Join(err, writeFiles(dir, map[string]string{"hosts": "127.0.0.1 localhost " + host + "\n"}))
	return slices.Concat([]string{"java"}, smallJVM, []string{
		"-Djava.net.preferIPv4Stack=true", "-Djdk.net.hosts.file=" + filepath.Join(dir, "hosts"), "-Djava.io.tmpdir=" + dir,
	}, args), err
}

// HadoopOptions describe a cluster.
type HadoopOptions struct {
	// Protection is authentication, integrity or privacy. Without one, the cluster asks for no Kerberos.
	Protection string
}

// Hadoop is HDFS with two name nodes as hdfs://hacluster, and a Hive metastore from before 4.0.1.
// Anybody may write to /warehouse and /tmp.
type Hadoop struct {
	HadoopOptions
	KDC       *KDC
	Metastore *Metastore
	// Conf is the folder with core-site.xml and hdfs-site.xml.
	Conf string
	// Client is logged in as the superuser.
	Client *IcebergClient

	dir   string
	nodes []*Process
}

// StartHadoop starts a cluster with Kerberos, whose traffic is encrypted.
func StartHadoop(dir string) (*Hadoop, error) { return HadoopOptions{Protection: "privacy"}.Start(dir) }

// Start starts the cluster, with the second name node active.
func (o HadoopOptions) Start(dir string) (_ *Hadoop, err error) {
	h := &Hadoop{HadoopOptions: o, dir: dir, Conf: filepath.Join(dir, "conf")}
	defer func() {
		if err != nil {
			h.Close()
		}
	}()
	if h.KDC, err = startKDC(filepath.Join(dir, "kdc")); err != nil {
		return nil, err
	}
	if err := errors.Join(h.configure(), h.launchNodes()); err != nil {
		return nil, err
	}
	if h.Client, err = startIcebergClient(dir, h); err != nil {
		return nil, err
	}
	for _, node := range h.nodes {
		if err := node.Await(); err != nil {
			return nil, err
		}
	}
	if _, err := h.Client.Do("activate", "nn1", "nn2"); err != nil {
		return nil, err
	}
	if err := Eventually(func() error { _, err := h.Client.Do("share", "/warehouse", "/tmp"); return err }); err != nil {
		return nil, err
	}
	h.Metastore, err = MetastoreOptions{Version: MetastoreOld, cluster: h}.Start(filepath.Join(dir, "metastore"))
	return h, err
}

func (h *Hadoop) configure() error {
	port, err := FreePorts(8)
	address := func(key string, n int) string { return fmt.Sprintf("%s=localhost:%d", key, port+n) }
	principal, keytab := "=hdfs/_HOST@"+Realm, "="+h.KDC.Keytab("hdfs")
	var secureCore, secureHDFS string
	if h.Protection != "" {
		secureCore = "hadoop.security.authentication=kerberos hadoop.rpc.protection=" + h.Protection
		secureHDFS = "dfs.block.access.token.enable=true dfs.data.transfer.protection=" + h.Protection
	}
	return errors.Join(err, writeFiles(h.Conf, map[string]string{
		"log4j.properties": log4jSettings, "webapps/hdfs/index.html": "", "webapps/datanode/index.html": "", "webapps/static/index.html": "",
		"../shared/.keep": "",
		"core-site.xml": siteFile(`fs.defaultFS=hdfs://hacluster
			hadoop.security.group.mapping=org.apache.hadoop.security.NullGroupsMapping hadoop.proxyuser.hive.hosts=127.0.0.1
			hadoop.proxyuser.hive.users=* ipc.client.connect.retry.interval=100`, "hadoop.tmp.dir="+h.dir+"/tmp", secureCore),
		"hdfs-site.xml": siteFile(`dfs.nameservices=hacluster dfs.ha.namenodes.hacluster=nn1,nn2 dfs.replication=1 dfs.blocksize=4194304
			dfs.client.failover.proxy.provider.hacluster=org.apache.hadoop.hdfs.server.namenode.ha.ConfiguredFailoverProxyProvider
			dfs.namenode.safemode.extension=0
			ignore.secure.ports.for.testing=true dfs.datanode.hostname=localhost dfs.heartbeat.interval=1 dfs.client.failover.sleep.base.millis=50
			dfs.namenode.avoid.write.stale.datanode=false dfs.namenode.redundancy.considerLoad=false`, secureHDFS,
			address("dfs.namenode.rpc-address.hacluster.nn1", 0), address("dfs.namenode.rpc-address.hacluster.nn2", 1),
			address("dfs.namenode.http-address.hacluster.nn1", 2), address("dfs.namenode.http-address.hacluster.nn2", 3),
			address("dfs.datanode.address", 4), address("dfs.datanode.ipc.address", 5), address("dfs.datanode.http.address", 6),
			fmt.Sprint("dfs.datanode.http.internal-proxy.port=", port+7), "dfs.namenode.shared.edits.dir=file://"+h.dir+"/shared",
			"dfs.namenode.name.dir=file://"+h.dir+"/name-${dfs.ha.namenode.id}", "dfs.datanode.data.dir=file://"+h.dir+"/data",
			"dfs.namenode.kerberos.principal"+principal, "dfs.datanode.kerberos.principal"+principal,
			"dfs.namenode.keytab.file"+keytab, "dfs.datanode.keytab.file"+keytab,
			"dfs.web.authentication.kerberos.principal=HTTP/localhost@"+Realm, "dfs.web.authentication.kerberos.keytab="+h.KDC.Keytab("HTTP")),
	}))
}

func (h *Hadoop) launchNodes() error {
	jars, err := hadoopJars()
	if err != nil {
		return err
	}
	java, err := javaIn(h.dir, "-Djava.security.krb5.conf="+h.KDC.Config, "-cp", classPath(h.Conf, jars))
	if err != nil {
		return err
	}
	node := func(log, ready, class string, args ...string) *Process {
		command := slices.Concat(java, []string{"org.apache.hadoop.hdfs.server." + class}, args)
		return &Process{Command: command, Log: filepath.Join(h.dir, log+".log"), Ready: ready}
	}
	if err := node("format", "", "namenode.NameNode", "-D", "dfs.ha.namenode.id=nn1", "-format", "-force").Run(); err != nil {
		return err
	}
	err = os.CopyFS(filepath.Join(h.dir, "name-nn2"), os.DirFS(filepath.Join(h.dir, "name-nn1")))
	for _, id := range []string{"nn1", "nn2"} {
		h.nodes = append(h.nodes, node(id, "Starting services required for standby state", "namenode.NameNode", "-D", "dfs.ha.namenode.id="+id))
	}
	h.nodes = append(h.nodes, node("datanode", "Successfully sent block report", "datanode.DataNode"))
	for _, p := range h.nodes {
		err = errors.Join(err, p.Launch())
	}
	return err
}

// Nodes are the two name nodes and the data node.
func (h *Hadoop) Nodes() []*Process { return h.nodes }

// Close implements Server.
func (h *Hadoop) Close() {
	if h.Metastore != nil {
		h.Metastore.Close()
	}
	if h.Client != nil {
		h.Client.Close()
	}
	for _, node := range h.nodes {
		node.Kill()
	}
	if h.KDC != nil {
		h.KDC.Kill()
	}
}
