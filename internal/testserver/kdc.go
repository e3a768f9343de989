package testserver

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"nexus/internal/toolcache"
)

// Realm is the Kerberos realm of the test servers.
const Realm = "LAKE.TEST"

// KDC is MIT Kerberos, with a keytab for each of the services, and for the users etl and guest.
type KDC struct {
	*Process
	// Config is the path of krb5.conf.
	Config string

	dir, root string
}

func installKDC() (string, error) {
	bin, err := toolcache.Conda("krb5", "krb5=1.21.3")
	return filepath.Dir(bin), err
}

// writeFiles writes files, and the folders above them, under dir.
func writeFiles(dir string, files map[string]string) (err error) {
	for name, content := range files {
		path := filepath.Join(dir, name)
		err = errors.Join(err, os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(content), 0o644))
	}
	return err
}

func startKDC(dir string) (_ *KDC, err error) {
	k := &KDC{dir: dir, Config: filepath.Join(dir, "krb5.conf")}
	if k.root, err = installKDC(); err != nil {
		return nil, err
	}
	port, err := FreePorts(1)
	if err != nil {
		return nil, err
	}
	err = writeFiles(dir, map[string]string{
		"krb5.conf": fmt.Sprintf(`[libdefaults]
default_realm = %s
dns_lookup_realm = false
dns_lookup_kdc = false
dns_canonicalize_hostname = false
rdns = false
udp_preference_limit = 1
[realms]
%[1]s = {
  kdc = 127.0.0.1:%d
}
[domain_realm]
localhost = %[1]s
`, Realm, port),
		"kdc.conf": fmt.Sprintf(`[kdcdefaults]
kdc_listen = 127.0.0.1:%[2]d
kdc_tcp_listen = 127.0.0.1:%[2]d
[realms]
%[1]s = {
  database_name = %[3]s/principal
  key_stash_file = %[3]s/stash
  supported_enctypes = aes256-cts-hmac-sha1-96:normal aes128-cts-hmac-sha1-96:normal
}
[dbmodules]
db_module_dir = %[4]s/lib/krb5/plugins/kdb
[logging]
kdc = STDERR
`, Realm, port, dir, k.root),
	})
	err = errors.Join(err, k.tool("sbin/kdb5_util", "create", "-s", "-r", Realm, "-P", "not-a-real-secret").Run())
	for _, principal := range []string{"hdfs/localhost", "HTTP/localhost", "hive/localhost", "etl", "guest"} {
		if err == nil {
			err = errors.Join(k.tool("sbin/kadmin.local", "addprinc", "-randkey", "+requires_preauth", principal).Run(),
				k.tool("sbin/kadmin.local", "ktadd", "-k", k.Keytab(principal), principal).Run())
		}
	}
	if err != nil {
		return nil, err
	}
	k.Process = k.tool("sbin/krb5kdc", "-n")
	k.Ready = "commencing operation"
	return k, k.Start()
}

func (k *KDC) tool(program string, args ...string) *Process {
	return &Process{
		Command: append([]string{filepath.Join(k.root, program)}, args...), Log: filepath.Join(k.dir, filepath.Base(program)+".log"),
		Env: []string{"KRB5_CONFIG=" + k.Config, "KRB5_KDC_PROFILE=" + filepath.Join(k.dir, "kdc.conf")},
	}
}

// Keytab returns the path of a principal's keytab.
func (k *KDC) Keytab(principal string) string {
	return filepath.Join(k.dir, strings.TrimSuffix(principal, "/localhost")+".keytab")
}

// Kinit leaves a principal's ticket in a file.
func (k *KDC) Kinit(principal, cache string) error {
	return k.tool("bin/kinit", "-c", "FILE:"+cache, "-kt", k.Keytab(principal), principal).Run()
}

// JobOptions are the lines that log a plugin in.
func (k *KDC) JobOptions(principal string) string {
	return fmt.Sprintf("krb5_path = %q, kerberos_principal = \"%s@%s\", kerberos_keytab_path = %q\n", k.Config, principal, Realm, k.Keytab(principal))
}
