// Command nexus runs data integration jobs.
package main

import (
	"nexus/cli"
	"nexus/plugins"
)

func main() { cli.Main(plugins.All()) }
