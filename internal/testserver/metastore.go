package testserver

import (
	"database/sql"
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
type metastoreFiles struct{ jars, schema string }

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
		return errors.Join(toolcache.Run("tar", "-xzf", archive, "-C", dir, "--strip-components=1"), os.Remove(archive))
	})
	files = metastoreFiles{classPath(home+"/lib/*", hadoop), home + "/scripts/metastore/upgrade/postgres/hive-schema-4.0.0.postgres.sql"}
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
	// database is not Derby, on which Hive deadlocks when several writers ask for locks.
	database *Postgres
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
			fmt.Sprint("metastore.warehouse.dir=hdfs://hacluster/warehouse metastore.sasl.enabled=", h.Protection != ""),
			"metastore.kerberos.principal=hive/localhost@" + Realm, "metastore.kerberos.keytab.file=" + h.KDC.Keytab("hive"),
		}
		files.jars, args = classPath(h.Conf, files.jars), append([]string{"-Djava.security.krb5.conf=" + h.KDC.Config}, args...)
	}
	m := &Metastore{URI: fmt.Sprint("thrift://localhost:", port), address: fmt.Sprint("127.0.0.1:", port), Process: &Process{Log: dir + "/metastore.log"}}
	if m.Command, err = javaIn(dir, append([]string{"-cp", classPath(dir, files.jars)}, args...)...); err != nil {
		return nil, err
	}
	if m.database, err = StartPostgres(dir); err != nil {
		return nil, err
	}
	err = errors.Join(m.loadSchema(files.schema), writeFiles(dir, map[string]string{"metastore-site.xml": siteFile(append(settings,
		`metastore.thrift.bind.host=127.0.0.1 metastore.server.min.threads=4 javax.jdo.option.ConnectionDriverName=org.postgresql.Driver
		metastore.expression.proxy=org.apache.hadoop.hive.metastore.DefaultPartitionExpressionProxy
		metastore.task.threads.always=org.apache.hadoop.hive.metastore.events.EventCleanerTask`,
		fmt.Sprint("metastore.thrift.port=", port), "javax.jdo.option.ConnectionURL="+m.database.URL("postgres"),
		"javax.jdo.option.ConnectionUserName="+SQLUser, "javax.jdo.option.ConnectionPassword="+SQLPassword)...)}))
	if err == nil {
		err = m.Start()
	}
	if err != nil {
		m.Close()
		return nil, err
	}
	return m, nil
}

func (m *Metastore) loadSchema(path string) error {
	schema, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	db, err := sql.Open("pgx", m.database.Source("postgres"))
	if err != nil {
		return err
	}
	_, err = db.Exec(string(schema))
	return errors.Join(err, db.Close())
}

// Start returns when the metastore takes connections.
func (m *Metastore) Start() error { return m.startListening(m.address) }

// Close implements Server.
func (m *Metastore) Close() {
	m.Kill()
	m.database.Close()
}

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
