package cli

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"nexus/engine/temporal"
	"nexus/sdk"
)

// poolFlags name a pool of workers.
type poolFlags struct{ temporal.Server }

// poolFlagNames need --temporal.
var poolFlagNames = []string{"temporal-namespace", "pool", "temporal-tls", "temporal-ca", "temporal-cert", "temporal-key"}

func (f *poolFlags) addTo(command *cobra.Command, required bool) {
	flags := command.Flags()
	flags.StringVar(&f.Address, "temporal", "", "the Temporal server of a pool of workers, as HOST:PORT; an API key comes from $TEMPORAL_API_KEY")
	flags.StringVar(&f.Namespace, "temporal-namespace", "default", "its namespace")
	flags.StringVar(&f.Pool, "pool", "nexus", "the name of the pool, which is a task queue")
	flags.BoolVar(&f.TLS, "temporal-tls", false, "connect with TLS, which an API key and the next three flags imply")
	flags.StringVar(&f.CA, "temporal-ca", "", "a PEM file with the authorities to trust, in place of the system's")
	flags.StringVar(&f.Cert, "temporal-cert", "", "a PEM file with the client's certificate")
	flags.StringVar(&f.Key, "temporal-key", "", "a PEM file with its key")
	if f.APIKey = os.Getenv("TEMPORAL_API_KEY"); required {
		cobra.CheckErr(command.MarkFlagRequired("temporal"))
	}
}

func (f *poolFlags) check() error {
	if !strings.Contains(f.Address, ":") || strings.Contains(f.Address, "/") || f.Namespace == "" || f.Pool == "" {
		return errors.New("--temporal takes HOST:PORT, such as localhost:7233, and --temporal-namespace and --pool take names")
	}
	return nil
}

// sharedRoot spells a folder for state so that it means the same in any working folder.
func sharedRoot(root string) (string, error) {
	if root == "" || strings.Contains(root, "://") {
		return root, nil
	}
	return filepath.Abs(root)
}

func workerCommand(plugins []sdk.Plugin) *cobra.Command {
	const leastSilence = 2 * time.Second
	var flags runFlags
	w := &temporal.Worker{Plugins: plugins, Secret: os.Getenv("NEXUS_POOL_KEY")}
	command := &cobra.Command{
		Use: "worker --temporal HOST:PORT", Short: "Join a pool of workers, and take part in its jobs", Args: cobra.NoArgs,
		Example: "  nexus worker --temporal localhost:7233 --state-dir s3://lake/nexus",
		RunE: func(command *cobra.Command, _ []string) error {
			out, err := flags.newOutput(command, false)
			if w.Silence < leastSilence {
				err = errors.New("--silence takes 2s or more")
			}
			if err := errors.Join(err, flags.pool.check()); err != nil {
				return err
			}
			w.Server, w.Log, w.Stdout = flags.pool.Server, out.log, out.stdout
			if w.StateDir, err = flags.root(); err == nil {
				w.StateDir, err = sharedRoot(w.StateDir)
			}
			if err == nil {
				err = w.Run(command.Context())
			}
			return out.failure(err)
		},
	}
	flags.pool.addTo(command, true)
	flags.addRootTo(command)
	flags.addLogTo(command)
	command.Flags().DurationVar(&w.Silence, "silence", 15*time.Second, "how long a worker may go unheard before its work moves to the others")
	return command
}
