package sdk

import (
	"context"
	"flag"
	"io"
)

// Command is a command that a plugin adds to the command line: `nexus PLUGIN NAME -c FILE`, with the plugin's
// name in lower case. The job file says what it works on.
type Command struct {
	Name, Summary string
	// Define declares the command's own flags, and returns what to call once they are parsed.
	Define func(*flag.FlagSet) CommandFunc
}

// CommandFunc gets the job's blocks of the plugin, opened but with no tables bound, and prints its result to out.
type CommandFunc func(ctx context.Context, blocks []Instance, out io.Writer) error

// WithCommands returns the plugin with some commands.
func (p Plugin) WithCommands(commands ...Command) Plugin {
	p.Commands = commands
	return p
}
