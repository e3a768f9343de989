package icebergcatalog

import (
	"cmp"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"nexus/plugins/internal/metastore"
	"nexus/sdk"
	"nexus/storage"
	"nexus/storage/kerberos"
)

// Options name a catalog and say how to reach its files.
type Options struct {
	sdk.Written
	Name           string            `option:"catalog_name" default:"default" doc:"The catalog's name, under which a JDBC catalog keeps its tables."`
	Config         map[string]string `option:"iceberg.catalog.config" required:"true" credentials:"true" doc:"Iceberg's catalog properties: type (hadoop, hive, rest or jdbc), uri, warehouse, s3.endpoint and so on."`
	HadoopConfig   map[string]string `option:"hadoop.config" credentials:"true" doc:"Hadoop's properties for HDFS, S3 and the metastore. They win over the site files."`
	HadoopConfPath string            `option:"iceberg.hadoop-conf-path" doc:"The folder with core-site.xml, hdfs-site.xml and hive-site.xml. By default $HADOOP_CONF_DIR."`
	Kerberos       kerberos.Options  `inline:"true"`
}

const (
	hadoopKind = "hadoop"
	hiveKind   = "hive"
	restKind   = "rest"
	jdbcKind   = "jdbc"

	configOption = "iceberg.catalog.config"
)

var (
	kindOfClass = map[string]string{
		"org.apache.iceberg.hadoop.HadoopCatalog": hadoopKind, "org.apache.iceberg.hive.HiveCatalog": hiveKind,
		"org.apache.iceberg.rest.RESTCatalog": restKind, "org.apache.iceberg.jdbc.JdbcCatalog": jdbcKind,
	}
	// keysOf lists the properties that each kind of catalog honours.
	keysOf = map[string][]string{
		hadoopKind: {}, hiveKind: append([]string{lockKey}, metastore.Keys...), restKind: restKeys, jdbcKind: {"uri", "jdbc.*"},
	}
	// commonKeys include io-impl, because a location's scheme chooses the same storage.
	commonKeys = []string{"type", "catalog-type", "catalog-impl", "warehouse", "io-impl"}
)

// kind is Hive unless the properties say otherwise, as in Iceberg's own library.
func (o *Options) kind() string {
	if class := o.Config["catalog-impl"]; class != "" {
		return cmp.Or(kindOfClass[class], class)
	}
	return strings.ToLower(cmp.Or(o.Config["type"], o.Config["catalog-type"], hiveKind))
}

// warehouse is absolute if it is a local folder, because its tables keep their locations.
func (o *Options) warehouse() string {
	written := o.Config["warehouse"]
	if location, err := storage.Parse(written); written != "" && err == nil && location.Scheme == "" && o.kind() != restKind {
		if absolute, err := filepath.Abs(written); err == nil {
			return filepath.ToSlash(absolute)
		}
	}
	return strings.TrimSuffix(written, "/")
}

// Check reports what is wrong with the options, without connecting.
func (o *Options) Check(env sdk.Env) error {
	at, kind := o.At(configOption), o.kind()
	keys, known := keysOf[kind]
	if !known {
		return at.Errorf("the catalog type %q is not supported", kind).Suggest("set type to hadoop, hive, rest or jdbc")
	}
	var problems sdk.Problems
	problems.Add(at, storage.Review(o.Config, at, env, slices.Concat(keys, commonKeys)...))
	problems.Add(at, storage.Review(o.HadoopConfig, o.At("hadoop.config"), env, keys...))
	problems.Add(at, o.Kerberos.Check(o.Written))
	if _, err := storage.Parse(o.Config["warehouse"]); kind != restKind { // for which it may be any name
		problems.Add(at, err)
	}
	switch {
	case kind == hadoopKind && o.Config["warehouse"] == "":
		problems = append(problems, at.Errorf("a Hadoop catalog needs a warehouse").Suggest(`add a folder, such as warehouse = "/data/lake"`))
	case (kind == restKind || kind == jdbcKind) && o.Config["uri"] == "":
		problems = append(problems, at.Errorf("a %s catalog needs a uri", kind).Suggest("add the server's address as uri"))
	case kind == jdbcKind:
		_, err := o.pool(env)
		problems.Add(at, err)
	case kind == hiveKind && o.Config["uri"] != "":
		_, err := metastore.Addresses(o.Config["uri"])
		problems.Add(at, err)
	}
	return problems.Err()
}

// secretsInURI matches a user with a password, and parameters.
var secretsInURI = regexp.MustCompile(`[^/]*@|[?;].*`)

// Target names the catalog, and holds no secret.
func (o *Options) Target() string {
	uri := secretsInURI.ReplaceAllString(o.Config["uri"], "")
	switch kind := o.kind(); kind {
	case hadoopKind:
		return strings.TrimPrefix(o.warehouse(), "file://")
	case jdbcKind:
		return uri + " " + o.Name
	case restKind:
		return strings.TrimSpace(uri + " " + o.warehouse())
	default:
		return cmp.Or(uri, kind)
	}
}

// properties are the site files, overlaid by the options.
func (o *Options) properties() (storage.Properties, error) {
	p := storage.Properties{}
	if err := p.AddSiteFolder(o.HadoopConfPath); err != nil {
		return nil, o.At("iceberg.hadoop-conf-path").Errorf("%v", err)
	}
	maps.Copy(p, o.HadoopConfig)
	maps.Copy(p, o.Config)
	return p, nil
}
