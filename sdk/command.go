package sdk

// Command is a command that a plugin adds to the command line.
type Command struct {
	Name string
}
