package cli

import (
	"bytes"
	"cmp"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"text/template"

	"github.com/spf13/cobra"
	"golang.org/x/mod/modfile"
	"golang.org/x/mod/module"

	"nexus/sdk"
)

//go:embed templates
var templates embed.FS

// scaffold is a new plugin's module. Its exported fields fill the templates.
type scaffold struct {
	Name, Module string

	role       sdk.Role
	dir, clone string
}

var pluginName = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9]*([-_][A-Za-z0-9]+)*$`)

func newPluginCommand(plugins []sdk.Plugin) *cobra.Command {
	var s scaffold
	roles := []string{string(sdk.SourceRole), string(sdk.TransformRole), string(sdk.SinkRole)}
	command := &cobra.Command{
		Use: "new source|transform|sink NAME", Short: "Write a Go module with a plugin, its test, a job and a main", Args: cobra.ExactArgs(2), ValidArgs: roles,
		Example: "  nexus plugins new source Tickets",
		RunE: func(command *cobra.Command, args []string) error {
			s.role, s.Name = sdk.Role(args[0]), args[1]
			switch {
			case !slices.Contains(roles, args[0]):
				return fmt.Errorf("a plugin is a source, a transform or a sink, not %q", args[0])
			case !pluginName.MatchString(s.Name):
				return fmt.Errorf("%q is no name for a plugin; start with a letter, and use letters, digits, - and _", s.Name)
			case slices.ContainsFunc(namesIn(plugins, s.role), func(name string) bool { return strings.EqualFold(name, s.Name) }):
				return fmt.Errorf("there is a %s named %s already; choose another name", s.role, s.Name)
			}
			s.Module = "nexus-" + strings.ToLower(s.Name)
			s.dir = cmp.Or(s.dir, s.Module)
			if err := s.write(); err != nil {
				return err
			}
			fmt.Fprintf(command.OutOrStdout(), "Wrote %s. The plugin is in plugin.go. In that folder:\n  go test ./...\n  go run ./cmd/nexus run -c job.conf\n", s.dir)
			return nil
		},
	}
	command.Flags().StringVar(&s.dir, "dir", "", "the folder to create (default: nexus-NAME)")
	command.Flags().StringVar(&s.clone, "nexus", "", "a clone of Nexus to build against (default: the one around this folder, or that this program was built from)")
	cobra.CheckErr(errors.Join(command.MarkFlagDirname("dir"), command.MarkFlagDirname("nexus")))
	return command
}

func (s *scaffold) write() error {
	files, err := s.moduleFiles()
	if err != nil {
		return err
	}
	for _, folder := range []string{"common", string(s.role)} {
		if err := s.render(path.Join("templates", folder), files); err != nil {
			return err
		}
	}
	if entries, _ := os.ReadDir(s.dir); len(entries) > 0 {
		return fmt.Errorf("%s is not empty; name another folder with --dir", s.dir)
	}
	for name, data := range files {
		name = filepath.Join(s.dir, name)
		if err := cmp.Or(os.MkdirAll(filepath.Dir(name), 0o755), createFile(name, data)); err != nil {
			return err
		}
	}
	return nil
}

func (s *scaffold) render(folder string, into map[string][]byte) error {
	return fs.WalkDir(templates, folder, func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		var text bytes.Buffer
		err = template.Must(template.ParseFS(templates, name)).Execute(&text, s)
		into[strings.TrimSuffix(name[len(folder)+1:], ".tmpl")] = text.Bytes()
		return err
	})
}

// findClone returns Nexus's source, and its go.mod.
func (s *scaffold) findClone() (string, *modfile.File, error) {
	_, thisFile, _, _ := runtime.Caller(0)
	starts := []string{s.clone}
	if s.clone == "" && filepath.IsAbs(thisFile) {
		starts = append(starts, filepath.Dir(thisFile))
	}
	for _, start := range starts {
		dir, err := filepath.Abs(start)
		for below := ""; err == nil && dir != below; below, dir = dir, filepath.Dir(dir) {
			text, _ := os.ReadFile(filepath.Join(dir, "go.mod"))
			if modfile.ModulePath(text) == "nexus" {
				file, err := modfile.Parse("go.mod", text, nil)
				return dir, file, err
			}
		}
	}
	return "", nil, errors.New("a plugin is built together with Nexus's source; name a clone of it with --nexus")
}

// moduleFiles requires all that Nexus does, with its replacements and sums, so that nothing needs resolving.
func (s *scaffold) moduleFiles() (map[string][]byte, error) {
	clone, nexus, err := s.findClone()
	if err != nil {
		return nil, err
	}
	own := new(modfile.File)
	err = errors.Join(own.AddModuleStmt(s.Module), own.AddGoStmt(nexus.Go.Version))
	needs := []*modfile.Require{{Mod: module.Version{Path: "nexus", Version: "v0.0.0"}}}
	for _, need := range nexus.Require {
		needs = append(needs, &modfile.Require{Mod: need.Mod, Indirect: true})
	}
	own.SetRequireSeparateIndirect(needs)
	err = errors.Join(err, own.AddReplace("nexus", "", clone, ""))
	for _, r := range nexus.Replace {
		if r.New.Version == "" && !filepath.IsAbs(r.New.Path) {
			r.New.Path = filepath.Join(clone, r.New.Path)
		}
		err = errors.Join(err, own.AddReplace(r.Old.Path, r.Old.Version, r.New.Path, r.New.Version))
	}
	own.Cleanup()
	sums, sumErr := os.ReadFile(filepath.Join(clone, "go.sum"))
	return map[string][]byte{"go.mod": modfile.Format(own.Syntax), "go.sum": sums}, errors.Join(err, sumErr)
}
