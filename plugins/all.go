// Package plugins lists the plugins that are built into Nexus.
package plugins

import (
	assertsink "nexus/plugins/sink/assert"
	clickhousesink "nexus/plugins/sink/clickhouse"
	"nexus/plugins/sink/console"
	icebergsink "nexus/plugins/sink/iceberg"
	jdbcsink "nexus/plugins/sink/jdbc"
	kafkasink "nexus/plugins/sink/kafka"
	filesink "nexus/plugins/sink/localfile"
	rocketmqsink "nexus/plugins/sink/rocketmq"
	clickhousesource "nexus/plugins/source/clickhouse"
	"nexus/plugins/source/fake"
	icebergsource "nexus/plugins/source/iceberg"
	jdbcsource "nexus/plugins/source/jdbc"
	kafkasource "nexus/plugins/source/kafka"
	filesource "nexus/plugins/source/localfile"
	"nexus/plugins/source/mysqlcdc"
	rocketmqsource "nexus/plugins/source/rocketmq"
	"nexus/plugins/transform/clickhouselookup"
	"nexus/plugins/transform/copyfield"
	"nexus/plugins/transform/datavalidator"
	"nexus/plugins/transform/fieldmapper"
	"nexus/plugins/transform/fieldrename"
	"nexus/plugins/transform/filter"
	"nexus/plugins/transform/filterrowkind"
	"nexus/plugins/transform/jdbclookup"
	"nexus/plugins/transform/jsonpath"
	"nexus/plugins/transform/metadata"
	"nexus/plugins/transform/regexextract"
	"nexus/plugins/transform/replace"
	"nexus/plugins/transform/replay"
	"nexus/plugins/transform/rowkindextractor"
	"nexus/plugins/transform/split"
	"nexus/plugins/transform/sql"
	"nexus/plugins/transform/tablefilter"
	"nexus/plugins/transform/tablemerge"
	"nexus/plugins/transform/tablerename"
	"nexus/sdk"
)

// All returns the built-in plugins. Append your own, and pass the list to cli.Main.
func All() []sdk.Plugin {
	return []sdk.Plugin{
		clickhousesource.Plugin, fake.Plugin, icebergsource.Plugin, jdbcsource.Plugin, filesource.Plugin, filesource.S3Plugin, filesource.HDFSPlugin,
		kafkasource.Plugin, mysqlcdc.Plugin, rocketmqsource.Plugin,
		clickhouselookup.Plugin, jdbclookup.Plugin,
		copyfield.Plugin, datavalidator.Plugin, fieldmapper.Plugin, fieldrename.Plugin, filter.Plugin, filterrowkind.Plugin, jsonpath.Plugin,
		metadata.Plugin, regexextract.Plugin, replace.Plugin, replay.Plugin, rowkindextractor.Plugin, split.Plugin, sql.Plugin,
		tablefilter.Plugin, tablemerge.Plugin, tablerename.Plugin,
		assertsink.Plugin, clickhousesink.Plugin, console.Plugin, icebergsink.Plugin, jdbcsink.Plugin, filesink.Plugin, filesink.S3Plugin, filesink.HDFSPlugin,
		kafkasink.Plugin, rocketmqsink.Plugin,
	}
}
