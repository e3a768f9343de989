package testserver

import (
	"cmp"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"nexus/internal/toolcache"
)

// The versions of ClickHouse. The old one is a whole server. No current server is packaged, so that
// version is its engine behind a small HTTP front, unless $NEXUS_TEST_CLICKHOUSE has the URL of a
// server, as http://user:password@host:8123.
const (
	OldClickHouse     = "18.16"
	CurrentClickHouse = "26.12"
)

//go:embed clickhouse_front.py
var clickHouseFront string

func oldClickHouseRoot() (string, error) {
	return toolcache.Debs("clickhouse", strings.Fields(`clickhouse-server clickhouse-client clickhouse-common libcapnp-0.9.2 libcctz2 libcpuinfo0
		libfarmhash0 libjemalloc2 libmetrohash1 libpcre3 libltdl7 libodbc2 libre2-9 librdkafka1 libmariadb3 libdouble-conversion3 libicu72
		libboost-filesystem1.74.0 libboost-program-options1.74.0 libpocofoundation80 libpocodata80 libpocodataodbc80 libpoconet80
		libpocomongodb80 libpococrypto80 libpocojson80 libpocoxml80 libpocoutil80 libpoconetssl80`)...)
}

func chdbPython() (string, error) {
	return toolcache.Python("chdb", "--no-deps", "chdb==4.6.0", "chdb-core==26.12.0")
}

var clickHouseKind = Kind{
	Name: "clickhouse",
	Install: func() error {
		_, oldErr := oldClickHouseRoot()
		_, err := chdbPython()
		return errors.Join(oldErr, err)
	},
	StartUsual: func(dir string) (Server, string, error) {
		c, err := startCurrentClickHouse(dir, 8123)
		return c, "127.0.0.1:8123, as " + SQLUser + " with " + SQLPassword, err
	},
}

// ClickHouse is a ClickHouse server, in the zone Asia/Shanghai.
type ClickHouse struct {
	Process
	// HTTP is a host and port. So are the others, which only the old version has.
	HTTP, Native, HTTPS, NativeTLS string
	User, Password                 string
	// Certificate is the file of the one that the TLS ports show.
	Certificate string
}

// Close implements Server.
func (c *ClickHouse) Close() { c.Kill() }

// StartCurrentClickHouse starts a server on a free port.
func StartCurrentClickHouse(dir string) (*ClickHouse, error) {
	if own := os.Getenv("NEXUS_TEST_CLICKHOUSE"); own != "" {
		parsed, err := url.Parse(own)
		if err != nil {
			return nil, err
		}
		password, _ := parsed.User.Password()
		return &ClickHouse{HTTP: parsed.Host, User: cmp.Or(parsed.User.Username(), "default"), Password: password}, nil
	}
	port, err := FreePorts(1)
	if err != nil {
		return nil, err
	}
	return startCurrentClickHouse(dir, port)
}

func startCurrentClickHouse(dir string, port int) (*ClickHouse, error) {
	python, err := chdbPython()
	if err != nil {
		return nil, err
	}
	c := &ClickHouse{HTTP: fmt.Sprint("127.0.0.1:", port), User: SQLUser, Password: SQLPassword, Process: Process{
		Log: filepath.Join(dir, "log"), Ready: "Ready for connections",
		Command: []string{"env", "TZ=Asia/Shanghai", python, "-c", clickHouseFront, dir, fmt.Sprint(port), SQLUser, SQLPassword},
	}}
	return c, c.Start()
}

// OldClickHouseCommand returns the words that run one of the old version's programs.
func OldClickHouseCommand(program string, args ...string) ([]string, error) {
	root, err := oldClickHouseRoot()
	if err != nil {
		return nil, err
	}
	var libraries []string
	for _, pattern := range []string{"lib/*-linux-gnu", "usr/lib/*-linux-gnu", "usr/lib/*-linux-gnu/clickhouse"} {
		found, _ := filepath.Glob(filepath.Join(root, pattern))
		libraries = append(libraries, found...)
	}
	found, _ := filepath.Glob(filepath.Join(root, "usr/*bin", program))
	return append(append([]string{"env", "LD_LIBRARY_PATH=" + strings.Join(libraries, ":")}, found...), args...), nil
}

const oldClickHouseConfig = `<yandex>
<logger><level>information</level><console>1</console></logger><listen_host>127.0.0.1</listen_host>
<http_port>%[2]d</http_port><tcp_port>%[3]d</tcp_port><https_port>%[4]d</https_port><tcp_port_secure>%[5]d</tcp_port_secure>
<openSSL><server><certificateFile>%[1]s/server.pem</certificateFile><privateKeyFile>%[1]s/server.key</privateKeyFile>
<verificationMode>none</verificationMode></server></openSSL>
<path>%[1]s/data/</path><tmp_path>%[1]s/data/tmp/</tmp_path><timezone>Asia/Shanghai</timezone><mark_cache_size>5368709120</mark_cache_size>
<default_profile>default</default_profile><default_database>default</default_database>
<remote_servers><one><shard><replica><host>127.0.0.1</host><port>%[3]d</port><user>%[6]s</user><password>%[7]s</password></replica></shard></one></remote_servers>
<profiles><default/><reading><readonly>1</readonly></reading></profiles><quotas><default/></quotas>
<users>
<default><password>%[7]s</password><networks><ip>127.0.0.1</ip></networks><profile>default</profile><quota>default</quota></default>
<%[6]s><password>%[7]s</password><networks><ip>127.0.0.1</ip></networks><profile>default</profile><quota>default</quota></%[6]s>
<reader><password>%[7]s</password><networks><ip>127.0.0.1</ip></networks><profile>reading</profile><quota>default</quota></reader>
</users></yandex>`

// StartOldClickHouse starts a server on free ports. It has the cluster "one", and the user "reader", who may only read.
func StartOldClickHouse(dir string) (*ClickHouse, error) {
	config := filepath.Join(dir, "config.xml")
	command, err := OldClickHouseCommand("clickhouse-server", "--config-file="+config)
	if err != nil {
		return nil, err
	}
	port, err := FreePorts(4)
	if err != nil {
		return nil, err
	}
	at := func(n int) string { return fmt.Sprint("127.0.0.1:", port+n) }
	c := &ClickHouse{
		HTTP: at(0), Native: at(1), HTTPS: at(2), NativeTLS: at(3), User: SQLUser, Password: SQLPassword, Certificate: filepath.Join(dir, "server.pem"),
		Process: Process{Log: filepath.Join(dir, "log"), Ready: "Ready for connections", Command: command},
	}
	err = errors.Join(
		toolcache.Run("openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=localhost", "-addext", "subjectAltName=IP:127.0.0.1",
			"-keyout", filepath.Join(dir, "server.key"), "-out", c.Certificate),
		os.WriteFile(config, fmt.Appendf(nil, oldClickHouseConfig, dir, port, port+1, port+2, port+3, SQLUser, SQLPassword), 0o600))
	if err != nil {
		return nil, err
	}
	return c, c.Start()
}

var unescapeTabbed = strings.NewReplacer(`\N`, "NULL", `\\`, `\`, `\'`, `'`, `\t`, "\t", `\n`, "\n", `\0`, "\x00", "\t", "|")

// Ask runs a statement over HTTP, and returns its rows as SQL.Try does. The server spells them.
func (c *ClickHouse) Ask(database, sql string) (lines []string, err error) {
	address := url.URL{Scheme: "http", User: url.UserPassword(c.User, c.Password), Host: c.HTTP, Path: "/", RawQuery: "database=" + database}
	request, err := http.NewRequest(http.MethodPost, address.String(), strings.NewReader(sql))
	if err != nil {
		return nil, err
	}
	request.Close = true
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK {
		return nil, errors.New(string(body))
	}
	for line := range strings.Lines(string(body)) {
		lines = append(lines, unescapeTabbed.Replace(strings.TrimSuffix(line, "\n")))
	}
	return lines, err
}

// NewDatabase returns a client of a new database. Its Run takes statements that end in a semicolon and a line break.
func (c *ClickHouse) NewDatabase(t testing.TB) *SQL {
	t.Helper()
	name := fmt.Sprint(newDatabaseName(), "_", os.Getpid())
	if _, err := c.Ask("default", "CREATE DATABASE "+name); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = c.Ask("default", "DROP DATABASE "+name) }) // for a server that outlives the tests
	ask := func(sql string) ([]string, error) { return c.askEach(name, sql) }
	return &SQL{URL: "jdbc:clickhouse://" + c.HTTP + "/" + name, Database: name, User: c.User, Password: c.Password, t: t, ask: ask}
}

// askEach runs statements that end with a semicolon and a line end, and returns the rows of the last.
func (c *ClickHouse) askEach(database, script string) (lines []string, err error) {
	for statement := range strings.SplitSeq(script, ";\n") {
		if lines, err = c.Ask(database, statement); err != nil {
			break
		}
	}
	return lines, err
}

// RunScript runs statements.
func (c *ClickHouse) RunScript(script string) error {
	_, err := c.askEach("default", strings.TrimSpace(script))
	return err
}
