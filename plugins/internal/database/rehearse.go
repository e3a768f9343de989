package database

import "context"

type rehearsalKey struct{}

// Rehearse returns a context under which a Conn's Exec, Create and Alter note their statements in
// place of running them. Queries still run.
func Rehearse(ctx context.Context, note func(sql string)) context.Context {
	return context.WithValue(ctx, rehearsalKey{}, note)
}

// Rehearsed notes a statement that is not to be run, and reports whether it is one.
func Rehearsed(ctx context.Context, sql string) bool {
	note, rehearsing := ctx.Value(rehearsalKey{}).(func(string))
	if rehearsing {
		note(sql)
	}
	return rehearsing
}
