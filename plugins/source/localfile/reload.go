package localfile

import (
	"encoding/json"

	"nexus/sdk"
	"nexus/table"
)

func (*source) Forget(saved *table.Table, progress *sdk.Progress[work]) error {
	progress.DropSplits(func(w work) bool { return w.Table == saved.Name.String() })
	return sdk.EditMemo(progress, func(planned *map[string]json.RawMessage) { delete(*planned, saved.Name.String()) })
}
