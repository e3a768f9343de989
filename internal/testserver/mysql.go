package testserver

import (
	"cmp"
	"database/sql"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	_ "github.com/go-sql-driver/mysql" // the independent client

	"nexus/internal/tier"
	"nexus/internal/toolcache"
)

// The versions. MariaDB is the one that the system has installed.
const (
	MySQL84 = "8.4.2"
	MySQL80 = "8.0.33"
	MySQL57 = "5.7.20"
	MySQL9  = "9.6.0"
	MariaDB = "mariadb"
)

// MySQLVersions are those that this tier tests with.
func MySQLVersions() []string {
	return []string{MySQL84, MariaDB, MySQL80, MySQL9, MySQL57}[:tier.Scale(2, 5)]
}

// The account for jobs, which has every grant.
const (
	SQLUser     = "nexus"
	SQLPassword = "nexus-password"
)

var mySQLKind = Kind{
	Name: "mysql",
	Install: func() (err error) {
		for _, version := range MySQLVersions() {
			if version != MariaDB && err == nil {
				_, err = MySQLProgram(version)
			}
		}
		return err
	},
	StartUsual: func(dir string) (Server, string, error) {
		m, err := StartMySQL(dir, MySQLOptions{Port: 3306, Flags: WithGTIDs})
		return m, "127.0.0.1:3306, as " + SQLUser + " with " + SQLPassword + ", or as root with no password", err
	},
}

// MySQLProgram installs a version, and returns its server.
func MySQLProgram(version string) (string, error) {
	if version == MariaDB {
		for _, path := range []string{"mariadbd", "/usr/sbin/mariadbd"} {
			if found, err := exec.LookPath(path); err == nil {
				return found, nil
			}
		}
		return "", fmt.Errorf("%w: the package mariadb-server-core", toolcache.ErrNoInstaller)
	}
	name := "mysql-server="
	if version == MySQL57 {
		name = "mysql="
	}
	bin, err := toolcache.Conda("mysql", name+version)
	return filepath.Join(bin, "mysqld"), err
}

// MySQLOptions describe a server. The zero value is MySQL 8.4 with its own defaults, but for speed.
type MySQLOptions struct {
	Version string
	Port    int
	Flags   []string
}

// WithGTIDs are the flags that turn on what MySQL has off by default.
var WithGTIDs = []string{"--loose-gtid-mode=ON", "--loose-enforce-gtid-consistency=ON", "--local-infile=ON"}

// MySQL is a server of MySQL or MariaDB.
type MySQL struct {
	Process
	Port int
	// Data is its folder, which also has its certificates.
	Data string
}

// StartMySQL starts a server with a binlog.
func StartMySQL(dir string, o MySQLOptions) (_ *MySQL, err error) {
	program, err := MySQLProgram(cmp.Or(o.Version, MySQL84))
	m := &MySQL{Port: o.Port, Data: filepath.Join(dir, "data")}
	if err == nil && m.Port == 0 {
		m.Port, err = FreePorts(1)
	}
	if err != nil {
		return nil, err
	}
	common := []string{"--no-defaults", "--datadir=" + m.Data, "--innodb-flush-log-at-trx-commit=2"}
	if os.Geteuid() == 0 {
		common = append(common, "--user=root")
	}
	if o.Version == MySQL57 { // this build looks for its messages elsewhere
		common = append(common, "--lc-messages-dir="+filepath.Join(program, "..", "..", "share", "mysql"))
	}
	if o.Version == MariaDB {
		err = toolcache.Run("mariadb-install-db", append(common, "--auth-root-authentication-method=normal", "--skip-name-resolve", "--skip-test-db")...)
	} else {
		err = toolcache.Run(program, append(common, "--initialize-insecure")...)
	}
	if err != nil {
		return nil, err
	}
	m.Process = Process{Log: filepath.Join(dir, "log"), Ready: "ready for connections", Command: slices.Concat([]string{program}, common, []string{
		"--bind-address=127.0.0.1", fmt.Sprint("--port=", m.Port), "--socket=socket", "--loose-mysqlx=OFF", fmt.Sprint("--server-id=", m.Port),
		"--log-bin=binlog", "--binlog-format=ROW", "--sync-binlog=0", "--log-slave-updates", "--max-allowed-packet=64M", "--max-connections=500",
	}, o.Flags)}
	if err := m.Start(); err != nil {
		m.Close()
		return nil, err
	}
	return m, m.RunScript(fmt.Sprintf("SET sql_log_bin = 0; CREATE USER %s IDENTIFIED BY '%s'; GRANT ALL ON *.* TO %[1]s", SQLUser, SQLPassword))
}

// RunScript runs statements as root.
func (m *MySQL) RunScript(script string) error {
	root, err := sql.Open("mysql", m.Source(""))
	if err != nil {
		return err
	}
	defer root.Close()
	_, err = root.Exec(script)
	return err
}

// Close implements Server.
func (m *MySQL) Close() { m.Kill() }

// Source is the address of a database for the driver "mysql", as root.
func (m *MySQL) Source(database string) string {
	return fmt.Sprintf("root@tcp(127.0.0.1:%d)/%s?multiStatements=true&charset=utf8mb4", m.Port, database)
}

// URL is the JDBC URL of a database.
func (m *MySQL) URL(database string) string {
	return fmt.Sprintf("jdbc:mysql://127.0.0.1:%d/%s", m.Port, database)
}

// Open returns a client of a database that exists.
func (m *MySQL) Open(t testing.TB, database string) *SQL {
	c := NewSQL(t, "mysql", m.Source(database))
	c.URL, c.Database, c.User, c.Password = m.URL(database), database, SQLUser, SQLPassword
	return c
}

// NewDatabase returns a client of a new database.
func (m *MySQL) NewDatabase(t testing.TB) *SQL {
	t.Helper()
	name := newDatabaseName()
	m.Open(t, "").Run("CREATE DATABASE %s CHARACTER SET utf8mb4", name)
	return m.Open(t, name)
}
