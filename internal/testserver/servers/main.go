// Command servers starts test servers on their usual ports, or only installs them.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"syscall"

	"nexus/internal/duckdb"
	"nexus/internal/pyiceberg"
	"nexus/internal/testserver"
	"nexus/internal/toolcache"
)

func main() {
	installOnly := flag.Bool("install", false, "install everything that the tests need, and start nothing")
	flag.Parse()
	run := serve
	if *installOnly {
		run = install
	}
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "servers:", err)
		os.Exit(1)
	}
}

// install leaves a missing installer to the tests, which then name themselves.
func install() error {
	_, err := duckdb.Query("SELECT 1")
	errs := []error{err, pyiceberg.Install()}
	for _, kind := range testserver.Kinds {
		errs = append(errs, kind.Install())
	}
	return errors.Join(slices.DeleteFunc(errs, func(err error) bool { return errors.Is(err, toolcache.ErrNoInstaller) })...)
}

func serve() error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	var names []string
	for _, kind := range testserver.Kinds {
		names = append(names, kind.Name)
	}
	wanted := flag.Args()
	if len(wanted) == 0 {
		wanted = names
	}
	for _, name := range wanted {
		i := slices.Index(names, name)
		if i < 0 {
			return fmt.Errorf("there is no server %q; choose from %q", name, names)
		}
		dir, err := os.MkdirTemp("", "nexus-"+name)
		if err != nil {
			return err
		}
		defer os.RemoveAll(dir)
		server, address, err := testserver.Kinds[i].StartUsual(dir)
		if err != nil {
			return err
		}
		defer server.Close()
		if err := addSamples(server, name); err != nil {
			return err
		}
		fmt.Printf("%s is ready: %s\n", name, address)
	}
	fmt.Println("Ctrl-C stops the servers and deletes their data.")
	<-ctx.Done()
	return nil
}

// addSamples gives a database the tables and accounts that the examples name.
func addSamples(server testserver.Server, name string) error {
	database, ok := server.(interface{ RunScript(sql string) error })
	if !ok {
		return nil
	}
	script, err := os.ReadFile("examples/data/" + name + ".sql")
	if err != nil {
		return err
	}
	return database.RunScript(string(script))
}
