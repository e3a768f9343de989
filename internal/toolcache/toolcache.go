// Package toolcache installs the pinned outside programs that tests and benchmarks use, once, into a
// cache folder: $NEXUS_TOOL_CACHE, or else nexus-tools in the user's cache.
package toolcache

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/gofrs/flock"
)

// ErrNoInstaller says that the program which installs a tool is missing.
var ErrNoInstaller = errors.New("an installer is missing")

// Root returns the cache folder.
func Root() (string, error) {
	if root := os.Getenv("NEXUS_TOOL_CACHE"); root != "" {
		return filepath.Abs(root)
	}
	user, err := os.UserCacheDir()
	return filepath.Join(user, "nexus-tools"), err
}

// Once returns the folder of a tool, after filling it with install if it is not complete. The folder
// depends on pins, so a new version is installed beside the old.
func Once(name string, pins []string, install func(dir string) error) (string, error) {
	root, err := Root()
	if err != nil {
		return "", err
	}
	sum := sha256.Sum256([]byte(strings.Join(pins, "\n")))
	dir := filepath.Join(root, fmt.Sprintf("%s-%x", name, sum[:4]))
	if err := os.MkdirAll(root, 0o755); err != nil {
		return "", err
	}
	lock := flock.New(dir + ".lock") // test packages run side by side
	if err := lock.Lock(); err != nil {
		return "", err
	}
	defer lock.Close()
	done := filepath.Join(dir, ".complete")
	if _, err := os.Stat(done); err == nil {
		return dir, nil
	}
	if err := errors.Join(os.RemoveAll(dir), os.Mkdir(dir, 0o755)); err != nil {
		return "", err
	}
	if err := install(dir); err != nil {
		return "", fmt.Errorf("installing %s: %w", name, err)
	}
	return dir, os.WriteFile(done, nil, 0o644)
}

// Run runs an installer, and puts its output in the error.
func Run(program string, args ...string) error {
	if _, err := exec.LookPath(program); err != nil {
		return fmt.Errorf("%w: %s", ErrNoInstaller, program)
	}
	if output, err := exec.Command(program, args...).CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", program, err, output)
	}
	return nil
}

// Python returns an interpreter that has some packages from PyPI.
func Python(name string, packages ...string) (string, error) {
	python := func(dir string) string { return filepath.Join(dir, "bin", "python") }
	dir, err := Once(name, packages, func(dir string) error {
		if err := Run("python3", "-m", "venv", dir); err != nil {
			return err
		}
		return Run(python(dir), append([]string{"-m", "pip", "install", "--quiet", "--disable-pip-version-check"}, packages...)...)
	})
	return python(dir), err
}

// Jars returns a folder with Maven artifacts, each given as group:artifact:version[:classifier].
func Jars(name string, withDependencies bool, artifacts ...string) (string, error) {
	return Once(name, append(artifacts, fmt.Sprint(withDependencies)), func(dir string) error {
		var pom strings.Builder
		pom.WriteString("<project><modelVersion>4.0.0</modelVersion><groupId>nexus</groupId><artifactId>tools</artifactId><version>1</version><dependencies>")
		for _, artifact := range artifacts {
			pom.WriteString("<dependency>")
			for i, part := range strings.Split(artifact, ":") {
				fmt.Fprintf(&pom, "<%s>%s</%[1]s>", []string{"groupId", "artifactId", "version", "classifier"}[i], part)
			}
			if !withDependencies {
				pom.WriteString("<exclusions><exclusion><groupId>*</groupId><artifactId>*</artifactId></exclusion></exclusions>")
			}
			pom.WriteString("</dependency>")
		}
		pom.WriteString("</dependencies></project>")
		path := filepath.Join(dir, "pom.xml")
		if err := os.WriteFile(path, []byte(pom.String()), 0o644); err != nil {
			return err
		}
		return Run("mvn", "--batch-mode", "--quiet", "--file", path, "dependency:copy-dependencies", "-DoutputDirectory="+dir)
	})
}

// Conda returns the folder with the programs of some packages from conda-forge, each given as name=version.
func Conda(name string, packages ...string) (string, error) {
	dir, err := Once(name, packages, func(dir string) error {
		return Run("micromamba", append([]string{"create", "--quiet", "--yes", "--prefix", filepath.Join(dir, "env"), "--channel", "conda-forge"}, packages...)...)
	})
	return filepath.Join(dir, "env", "bin"), err
}

// Debs returns a folder into which some of Debian's packages are unpacked, so that no service is set up.
// Their dependencies must be listed too.
func Debs(name string, packages ...string) (string, error) {
	return Once(name, packages, func(dir string) error {
		if _, err := exec.LookPath("apt-get"); err != nil {
			return fmt.Errorf("%w: apt-get", ErrNoInstaller)
		}
		const script = `cd "$0" && apt-get download -qq "$@" && for deb in *.deb; do dpkg -x "$deb" . && rm "$deb" || exit; done`
		return Run("sh", append([]string{"-c", script, dir}, packages...)...)
	})
}

// AskPython runs a script with some input, and reads the JSON that it prints.
func AskPython[T any](python, script string, input []byte, answer *T) (*os.ProcessState, error) {
	var stderr bytes.Buffer
	command := exec.Command(python, "-c", script)
	command.Stdin, command.Stderr = bytes.NewReader(input), &stderr
	output, err := command.Output()
	if err != nil {
		return nil, fmt.Errorf("%s: %w\n%s", python, err, &stderr)
	}
	return command.ProcessState, json.Unmarshal(output, answer)
}
