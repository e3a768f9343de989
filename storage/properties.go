package storage

import (
	"cmp"
	"encoding/xml"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"nexus/sdk"
)

// Properties are settings under the names that Hadoop and Iceberg give them.
type Properties map[string]string

// First returns the first value that one of some keys has.
func (p Properties) First(keys ...string) string {
	for _, key := range keys {
		if value := p.expanded(key); value != "" {
			return value
		}
	}
	return ""
}

var reference = regexp.MustCompile(`\$\{[^${}]+\}`)

// expanded fills in references to other properties, as Hadoop does.
func (p Properties) expanded(key string) string {
	return reference.ReplaceAllStringFunc(strings.TrimSpace(p[key]), func(written string) string {
		return cmp.Or(p[written[2:len(written)-1]], written)
	})
}

// IsTrue reports whether the first value of some keys is true.
func (p Properties) IsTrue(keys ...string) bool { return strings.EqualFold(p.First(keys...), "true") }

// AddSiteFile adds the properties of a file such as hdfs-site.xml.
func (p Properties) AddSiteFile(path string) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	var site struct {
		Properties []struct {
			Name  string `xml:"name"`
			Value string `xml:"value"`
		} `xml:"property"`
	}
	if err := xml.Unmarshal(data, &site); err != nil {
		return sdk.Permanent(fmt.Errorf("%s is not a Hadoop configuration file: %w", path, err))
	}
	for _, property := range site.Properties {
		p[strings.TrimSpace(property.Name)] = property.Value
	}
	return nil
}

// AddSiteFolder adds the site files in a folder, or with no folder those in $HADOOP_CONF_DIR.
func (p Properties) AddSiteFolder(folder string) error {
	if folder != "" {
		if _, err := os.ReadDir(folder); err != nil {
			return fmt.Errorf("%w; name the folder that holds core-site.xml and hdfs-site.xml", err)
		}
	} else if folder = os.Getenv("HADOOP_CONF_DIR"); folder == "" {
		return nil
	}
	for _, name := range []string{"core-site.xml", "hdfs-site.xml", "hive-site.xml"} {
		if err := p.AddSiteFile(filepath.Join(folder, name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

var (
	// honoured are the keys that this package reads, and those that name a Java class which it stands in for.
	honoured = []string{
		"fs.defaultFS", "fs.*.impl", "fs.permissions.umask-mode", "hadoop.security.authentication", "hadoop.rpc.protection",
		"dfs.nameservices", "dfs.ha.namenodes.*", "dfs.namenode.rpc-address*", "dfs.client.failover.proxy.provider.*",
		"dfs.namenode.kerberos.principal*", "dfs.data.transfer.protection", "dfs.encrypt.data.transfer",
		"dfs.client.use.datanode.hostname", "dfs.replication", UserKey,
		"fs.s3a.endpoint", "fs.s3a.endpoint.region", "fs.s3a.access.key", "fs.s3a.secret.key", "fs.s3a.session.token",
		"fs.s3a.path.style.access", "fs.s3a.connection.ssl.enabled", "fs.s3a.aws.credentials.provider",
		"s3.endpoint", "s3.region", "client.region", "s3.access-key-id", "s3.secret-access-key", "s3.session-token", "s3.path-style-access",
	}
	// protects matches the keys without which data would be less safe, or would go elsewhere.
	protects = regexp.MustCompile(`(?i)^(fs\.s3a|s3|client)\.(.*(encryption|assume|acl|signer|signing)|sse\.|bucket\.|access-points\.)`)
)

// Review reports the keys of an option that neither this package nor the patterns in others honour.
func Review(written map[string]string, at sdk.Pos, env sdk.Env, others ...string) error {
	var problems sdk.Problems
	for _, key := range slices.Sorted(maps.Keys(written)) {
		matches := func(pattern string) bool { matched, _ := path.Match(pattern, key); return matched }
		switch {
		case (key == "s3.endpoint" || key == "fs.s3a.endpoint") && written[key] == "":
			problems = append(problems, at.Errorf("%s is empty", key).Suggest("name the server, or remove it to use AWS"))
		case slices.ContainsFunc(honoured, matches), slices.ContainsFunc(others, matches):
		case protects.MatchString(key):
			problems = append(problems, at.Errorf("%q is not supported", key).
				Suggest("remove it; set encryption and access on the bucket, and roles in the AWS profile"))
		default:
			env.Warn(at.Warnf("%q has no effect", key))
		}
	}
	return problems.Err()
}
