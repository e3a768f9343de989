package iceberg

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"nexus/plugins/internal/iceberg"
	"nexus/sdk"
	"nexus/table"
)

var compactCommand = sdk.Command{
	Name: "compact", Summary: "Merge the small files of a job's Iceberg targets, and apply their deletes",
	Define: func(flags *flag.FlagSet) sdk.CommandFunc {
		return onTables(flags, func(ctx context.Context, s *sink, t *iceberg.Table) (string, error) {
			c := &iceberg.Compaction{Table: t, Branch: s.Branch, Overrides: s.WriteProperties, Thorough: true}
			if err := c.Run(ctx); err != nil {
				return "", err
			}
			return fmt.Sprintf("%d files replaced by %d", c.Removed, c.Added), nil
		})
	},
}

var expireCommand = sdk.Command{
	Name: "expire", Summary: "Forget the old snapshots of a job's Iceberg targets, and delete the files that only they have",
	Define: func(flags *flag.FlagSet) sdk.CommandFunc {
		age := time.Duration(-1)
		flags.Func("older-than", "the `age` from which snapshots go, such as 7d or 12h (default: the table's history.expire.max-snapshot-age-ms, or else 5d)", func(text string) (err error) {
			age, err = parseAge(text)
			return err
		})
		keep := flags.Uint("retain-last", 1, "how many of each branch's newest snapshots stay, however old")
		return onTables(flags, func(ctx context.Context, _ *sink, t *iceberg.Table) (string, error) {
			age := age
			if age < 0 {
				const usual = 5 * day
				v, err := t.Load(ctx)
				if err != nil {
					return "", err
				}
				age = time.Duration(v.Meta.Properties().GetInt("history.expire.max-snapshot-age-ms", int(usual.Milliseconds()))) * time.Millisecond
			}
			expired, err := t.Expire(ctx, time.Now().Add(-age), int(*keep))
			return fmt.Sprintf("%d snapshots expired", expired), err
		})
	},
}

const day = 24 * time.Hour

func parseAge(text string) (time.Duration, error) {
	if days, err := strconv.ParseUint(strings.TrimSuffix(text, "d"), 10, 16); err == nil && strings.HasSuffix(text, "d") {
		return time.Duration(days) * day, nil
	}
	if age, err := time.ParseDuration(text); err == nil && age >= 0 {
		return age, nil
	}
	return 0, errors.New("write an age such as 7d, 12h or 0s")
}

// onTables makes a command that does something to each target, and says what the table is like afterwards.
func onTables(flags *flag.FlagSet, do func(context.Context, *sink, *iceberg.Table) (string, error)) sdk.CommandFunc {
	var chosen []table.Name
	flags.Func("table", "a `namespace.table` of the job's catalog in place of its target, or namespace.* for all; repeat it for more", func(text string) error {
		dot := strings.LastIndex(text, ".")
		if dot <= 0 || dot == len(text)-1 {
			return errors.New("write namespace.table")
		}
		chosen = append(chosen, table.Name{Database: text[:dot], Table: text[dot+1:]})
		return nil
	})
	return func(ctx context.Context, blocks []sdk.Instance, out io.Writer) error {
		var errs []error
		done := map[string]bool{}
		for _, block := range blocks {
			s := block.Impl.(*sink)
			names, err := s.tablesFor(ctx, chosen)
			errs = append(errs, err)
			for _, name := range names {
				place := fmt.Sprint(s.Catalog.Target(), " ", name, " ", s.Branch)
				if done[place] {
					continue
				}
				t := iceberg.NewTable(&s.catalog, name)
				result, err := do(ctx, s, t)
				if err == nil {
					err = report(ctx, t, s.Branch, result, out)
				}
				done[place], errs = true, append(errs, err)
			}
		}
		return errors.Join(errs...)
	}
}

func (s *sink) tablesFor(ctx context.Context, chosen []table.Name) (names []table.Name, _ error) {
	if chosen == nil && (s.Table == "" || strings.Contains(s.Namespace+s.Table, "${")) {
		return nil, s.At("table").Errorf("the targets are named after the source's tables").Suggest("name them with --table namespace.table, or --table 'namespace.*'")
	} else if chosen == nil {
		return []table.Name{{Database: s.Namespace, Table: s.Table}}, nil
	}
	for _, name := range chosen {
		listed, err := []string{name.Table}, error(nil)
		if name.Table == "*" {
			listed, err = s.catalog.TableNames(ctx, name.Database)
		}
		if err != nil {
			return nil, err
		}
		for _, name.Table = range listed {
			names = append(names, name)
		}
	}
	return names, nil
}

func report(ctx context.Context, t *iceberg.Table, branch, result string, out io.Writer) error {
	v, err := t.Load(ctx)
	if err != nil {
		return err
	}
	live, err := v.Live(v.Head(branch))
	if err != nil {
		return err
	}
	data := len(iceberg.Select(live, (*iceberg.File).IsData))
	_, err = fmt.Fprintf(out, "%q: %s; it now has %d data files, %d delete files and %d snapshots\n", t.Name, result, data, len(live)-data, len(v.Meta.Snapshots()))
	return err
}
