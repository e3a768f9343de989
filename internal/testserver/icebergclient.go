package testserver

import (
	_ "embed"
	"errors"
	"os"
	"os/exec"
	"path/filepath"

	"nexus/internal/toolcache"
)

//go:embed IcebergClient.java
var icebergClientSource string

// installIcebergClient returns a class path.
func installIcebergClient() (string, error) {
	iceberg := func(name string) string { return "org.apache.iceberg:iceberg-" + name + ":1.12.0" }
	hadoop, hadoopErr := hadoopJars()
	core, coreErr := toolcache.Jars("iceberg", true, iceberg("core"), iceberg("core")+":tests", iceberg("hive-metastore"), iceberg("data"),
		iceberg("parquet"), iceberg("aws"), iceberg("aws-bundle"), "org.eclipse.jetty.ee10:jetty-ee10-servlet:12.1.15", "org.xerial:sqlite-jdbc:3.54.1.0")
	hive, hiveErr := toolcache.Jars("hive-client", false, iceberg("orc"), "org.apache.hive:hive-metastore:2.3.10", "org.apache.hive:hive-common:2.3.10",
		"org.apache.hive:hive-serde:2.3.10", "org.apache.hive:hive-storage-api:2.4.0",
		"org.apache.hive.shims:hive-shims-common:2.3.10", "org.apache.hive.shims:hive-shims-0.23:2.3.10",
		"org.apache.thrift:libthrift:0.14.1", "org.apache.thrift:libfb303:0.9.3", "commons-lang:commons-lang:2.6",
		"org.postgresql:postgresql:42.7.4", "com.mysql:mysql-connector-j:8.4.0")
	if err := errors.Join(hadoopErr, coreErr, hiveErr); err != nil {
		return "", err
	}
	jars := classPath(core+"/*", hive+"/*", hadoop)
	classes, err := toolcache.Once("iceberg-client", []string{jars, icebergClientSource}, func(dir string) error {
		if err := writeFiles(dir, map[string]string{"IcebergClient.java": icebergClientSource}); err != nil {
			return err
		}
		return toolcache.Run("javac", "-nowarn", "-proc:none", "-cp", jars, filepath.Join(dir, "IcebergClient.java"))
	})
	return classPath(classes, jars), err
}

// IcebergClient is the Java libraries of Iceberg, Hadoop and AWS in a process of their own: an
// independent reader and writer. IcebergClient.java lists its commands.
type IcebergClient struct{ *JavaClient }

// startIcebergClient starts a client, which is logged in to the cluster if there is one.
func startIcebergClient(dir string, cluster *Hadoop) (*IcebergClient, error) {
	jars, err := installIcebergClient()
	if err != nil {
		return nil, err
	}
	args := []string{"-cp", jars, "IcebergClient"}
	if cluster != nil {
		args = []string{"-Djava.security.krb5.conf=" + cluster.KDC.Config, "-cp", classPath(cluster.Conf, jars), "IcebergClient"}
		if cluster.Protection != "" {
			args = append(args, "hdfs/localhost@"+Realm, cluster.KDC.Keytab("hdfs"))
		}
	}
	command, err := javaIn(dir, args...)
	if err != nil {
		return nil, err
	}
	process := exec.Command(command[0], command[1:]...)
	process.Env = append(os.Environ(), "AWS_EC2_METADATA_DISABLED=true")
	c, err := startJava(process)
	if err != nil {
		return nil, err
	}
	return &IcebergClient{c}, nil
}

// Close implements Server.
func (c *IcebergClient) Close() { c.close() }
