// Package plugins lists the plugins that are built into Nexus.
package plugins

import (
	assertsink "nexus/plugins/sink/assert"
	"nexus/plugins/sink/console"
	jdbcsink "nexus/plugins/sink/jdbc"
	filesink "nexus/plugins/sink/localfile"
	rocketmqsink "nexus/plugins/sink/rocketmq"
	"nexus/plugins/source/fake"
	jdbcsource "nexus/plugins/source/jdbc"
	filesource "nexus/plugins/source/localfile"
	"nexus/plugins/source/mysqlcdc"
	rocketmqsource "nexus/plugins/source/rocketmq"
	"nexus/plugins/transform/fieldmapper"
	"nexus/plugins/transform/filter"
	"nexus/plugins/transform/metadata"
	"nexus/sdk"
)

// All returns the built-in plugins. Append your own, and pass the list to cli.Main.
func All() []sdk.Plugin {
	return []sdk.Plugin{
		fake.Plugin, jdbcsource.Plugin, filesource.Plugin, mysqlcdc.Plugin, rocketmqsource.Plugin,
		fieldmapper.Plugin, filter.Plugin, metadata.Plugin,
		assertsink.Plugin, console.Plugin, jdbcsink.Plugin, filesink.Plugin, rocketmqsink.Plugin,
	}
}
