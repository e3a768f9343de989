package jdbc

import (
	"slices"

	"nexus/sdk"
	"nexus/table"
)

func (*source) Forget(saved *table.Table, progress *sdk.Progress[work]) error {
	progress.DropSplits(func(w work) bool { return w.Table == saved.Name.String() })
	return sdk.EditMemo(progress, func(planned *[]string) {
		*planned = slices.DeleteFunc(*planned, func(other string) bool { return other == saved.Name.String() })
	})
}
