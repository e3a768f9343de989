// Package plugins lists the plugins that are built into Nexus.
package plugins

import (
	assertsink "nexus/plugins/sink/assert"
	"nexus/plugins/sink/console"
	filesink "nexus/plugins/sink/localfile"
	rocketmqsink "nexus/plugins/sink/rocketmq"
	"nexus/plugins/source/fake"
	filesource "nexus/plugins/source/localfile"
	rocketmqsource "nexus/plugins/source/rocketmq"
	"nexus/plugins/transform/fieldmapper"
	"nexus/plugins/transform/filter"
	"nexus/plugins/transform/metadata"
	"nexus/sdk"
)

// All returns the built-in plugins. Append your own, and pass the list to cli.Main.
func All() []sdk.Plugin {
	return []sdk.Plugin{
		fake.Plugin, filesource.Plugin, rocketmqsource.Plugin,
		fieldmapper.Plugin, filter.Plugin, metadata.Plugin,
		assertsink.Plugin, console.Plugin, filesink.Plugin, rocketmqsink.Plugin,
	}
}
