package database

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"nexus/sdk"
)

// Blocks returns what describes a source's tables: its table_list, or else its own options.
func Blocks[T any](written sdk.Written, own T, list []T) ([]T, sdk.Problems) {
	if !written.Has("table_list") {
		return []T{own}, nil
	}
	if beside := sdk.Listed[T](written); len(beside) > 0 || len(list) == 0 {
		return list, sdk.Problems{written.At("table_list").Errorf("table_list must describe every table by itself").
			Suggest("give it a block for each, with %s inside", cmp.Or(strings.Join(beside, ", "), "table_path"))}
	}
	return list, nil
}

// Part is the work of a split that belongs to one table.
type Part interface {
	TableName() string
	// Whole says that its rows have no order by which reading could resume.
	Whole() bool
}

// PlanTables cuts each table once in a run, and drops the splits of tables that the job no longer has.
// Its memo lists the tables that are cut.
func PlanTables[W Part](progress sdk.Progress[W], names []string, cut func(name string) ([]W, error)) (plan sdk.Plan[W], err error) {
	var planned []string
	if !progress.First {
		if err := json.Unmarshal(progress.Memo, &planned); err != nil {
			return plan, sdk.Stale(err)
		}
	}
	for _, split := range progress.Open {
		if !slices.Contains(names, split.Work.TableName()) {
			plan.Drop = append(plan.Drop, split.ID)
		}
	}
	for _, name := range names {
		if slices.Contains(planned, name) {
			continue
		}
		parts, err := cut(name)
		if err != nil {
			return plan, fmt.Errorf("%s: %w", name, err)
		}
		for i, part := range parts {
			plan.Add = append(plan.Add, sdk.Split[W]{ID: fmt.Sprint(name, " ", i), Work: part, Whole: part.Whole()})
		}
	}
	plan.Done = true
	plan.Memo, err = json.Marshal(names)
	return plan, err
}
