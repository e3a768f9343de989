package sdk

import "nexus/config"

// Inherit returns a listed block of options, with what it does not write taken from the plugin's own.
func Inherit[T any](listed, own T) T { return config.Inherit(listed, own) }
