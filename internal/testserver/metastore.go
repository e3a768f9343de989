package testserver

import (
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"

	"nexus/internal/toolcache"
)

// The Hive versions in use. The newer one dropped the call get_table.
const (
	MetastoreOld = "4.0.0"
	MetastoreNew = "4.0.1"
)

// metastoreFiles are an installed metastore.
type metastoreFiles struct{ jars, emptyDatabase string }

func metastoreSite(dir string, settings ...string) map[string]string {
	return map[string]string{"metastore-site.xml": siteFile(append(settings, `metastore.thrift.bind.host=127.0.0.1 metastore.server.min.threads=4
		metastore.expression.proxy=org.apache.hadoop.hive.metastore.DefaultPartitionExpressionProxy
		metastore.task.threads.always=org.apache.hadoop.hive.metastore.events.EventCleanerTask`,
		"javax.jdo.option.ConnectionURL=jdbc:derby:"+dir+"/db;create=true")...)}
}

func metastoreJava(dir, jars string, args ...string) ([]string, error) {
	return javaIn(dir, append([]string{"-Dderby.stream.error.file=" + dir + "/derby.log", "-Dderby.system.durability=test", "-cp", classPath(dir, jars)}, args...)...)
}

// installMetastore unpacks the older version, which alone comes with its schema, and puts the jars
// of a newer one in front.
func installMetastore(version string) (files metastoreFiles, _ error) {
	const artifact = "org.apache.hive:hive-standalone-metastore-"
	hadoop, err := hadoopJars()
	if err != nil {
		return files, err
	}
	home, err := toolcache.Once("metastore", []string{MetastoreOld}, func(dir string) error {
		if err := toolcache.Run("mvn", "--batch-mode", "--quiet", "dependency:copy", "-Dartifact="+artifact+"server:"+MetastoreOld+":tar.gz:bin",
			"-DoutputDirectory="+dir, "-Dmdep.stripVersion=true"); err != nil {
			return err
		}
		archive := filepath.Join(dir, "hive-standalone-metastore-server-bin.tar.gz")
		if err := toolcache.Run("tar", "-xzf", archive, "-C", dir, "--strip-components=1"); err != nil {
			return err
		}
		command, err := metastoreJava(dir, classPath(dir+"/lib/*", hadoop),
			"org.apache.hadoop.hive.metastore.tools.schematool.MetastoreSchemaTool", "-dbType", "derby", "-initSchema")
		if err := errors.Join(err, os.Remove(archive), writeFiles(dir, metastoreSite(dir))); err != nil {
			return err
		}
		return (&Process{Command: command, Log: dir + "/schema.log", Env: []string{"METASTORE_HOME=" + dir}}).Run()
	})
	files = metastoreFiles{classPath(home+"/lib/*", hadoop), home + "/db"}
	if err != nil || version == MetastoreOld {
		return files, err
	}
	newer, err := toolcache.Jars("metastore-jars", false, artifact+"server:"+version, artifact+"common:"+version)
	files.jars = classPath(newer+"/*", files.jars)
	return files, err
}

// MetastoreOptions describe a Hive metastore. Outside a cluster it has no Kerberos, and a local warehouse.
type MetastoreOptions struct {
	Version string
	cluster *Hadoop
}

// Metastore is a running Hive metastore.
type Metastore struct {
	*Process
	URI     string
	address string
}

// Start starts the metastore.
func (o MetastoreOptions) Start(dir string) (*Metastore, error) {
	files, err := installMetastore(o.Version)
	if err != nil {
		return nil, err
	}
	port, err := FreePorts(1)
	if err != nil {
		return nil, err
	}
	settings, args := []string{"metastore.warehouse.dir=file://" + dir + "/warehouse"}, []string{"org.apache.hadoop.hive.metastore.HiveMetaStore"}
	if h := o.cluster; h != nil {
		settings = []string{
			"metastore.warehouse.dir=hdfs://hacluster/warehouse metastore.sasl.enabled=true",
			"metastore.kerberos.principal=hive/localhost@" + Realm, "metastore.kerberos.keytab.file=" + h.KDC.Keytab("hive"),
		}
		files.jars, args = classPath(h.Conf, files.jars), append([]string{"-Djava.security.krb5.conf=" + h.KDC.Config}, args...)
	}
	command, err := metastoreJava(dir, files.jars, args...)
	if err := errors.Join(err, writeFiles(dir, metastoreSite(dir, append(settings, fmt.Sprint("metastore.thrift.port=", port))...)),
		os.CopyFS(dir+"/db", os.DirFS(files.emptyDatabase))); err != nil {
		return nil, err
	}
	m := &Metastore{Process: &Process{Command: command, Log: dir + "/metastore.log"}, URI: fmt.Sprint("thrift://localhost:", port), address: fmt.Sprint("127.0.0.1:", port)}
	return m, m.Start()
}

// Start returns when the metastore takes connections.
func (m *Metastore) Start() error { return m.startListening(m.address) }

// Close implements Server.
func (m *Metastore) Close() { m.Kill() }

// startListening starts a server whose log does not say when it is ready.
func (p *Process) startListening(address string) error {
	if err := p.Launch(); err != nil {
		return err
	}
	err := Eventually(func() error {
		conn, err := net.Dial("tcp", address)
		if err == nil {
			return conn.Close()
		}
		select {
		case <-p.exited:
			return errGaveUp
		default:
			return err
		}
	})
	if err != nil {
		p.Kill()
		log, _ := os.ReadFile(p.Log)
		return fmt.Errorf("%s did not start: %w\n%s", p.Log, err, log[max(0, len(log)-3000):])
	}
	return nil
}
