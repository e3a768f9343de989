package format

import (
	"strconv"
	"time"

	"nexus/table"
)

// envelope is what a change format puts around the images of a row.
type envelope struct {
	format string
	// origin names the table, and ends with the key of the time.
	origin []byte
}

func newEnvelope(format string, t *table.Table) envelope {
	text := func(s string) string { return string(appendJSONString(nil, []byte(s))) }
	database, name := text(t.Name.Database), text(t.Name.Table)
	if format == Debezium {
		return envelope{format, []byte(`"source":{"db":` + database + `,"schema":` + text(t.Name.Schema) + `,"table":` + name + `},"ts_ms":`)}
	}
	origin := `"database":` + database + `,"table":` + name + `,`
	if format == Canal {
		origin += `"isDdl":false,"pkNames":[`
		for i, key := range t.PrimaryKey.Names() {
			origin += ","[:min(i, 1)] + text(key)
		}
		origin += "],"
	}
	return envelope{format, []byte(origin + `"ts":`)}
}

// changeWords has, for each format, the text around the image after, the image before, and the
// operation, and the names of an insert, an update and a delete.
var changeWords = map[string]struct {
	after, before, operation string
	open, close              string
	names                    [3]string
}{
	Canal:    {`{"data":`, `,"old":`, `,"type":"`, "[", "]", [3]string{"INSERT", "UPDATE", "DELETE"}},
	Maxwell:  {`{"data":`, `,"old":`, `,"type":"`, "", "", [3]string{"insert", "update", "delete"}},
	Debezium: {`{"after":`, `,"before":`, `,"op":"`, "", "", [3]string{"c", "u", "d"}},
}

// appendChange makes half an update into the delete or insert that it amounts to.
func (e *MessageEncoder) appendChange(dst []byte, row int) (_ []byte, rows int, _ error) {
	const none, insert, update, remove = -1, 0, 1, 2
	words, kind := changeWords[e.format], e.batch.Kind(row)
	before, after, operation, rows := none, row, insert, 1
	switch {
	case kind == table.UpdateBefore && row+1 < e.batch.Len() && e.batch.Kind(row+1) == table.UpdateAfter:
		before, after, operation, rows = row, row+1, update, 2
	case kind != table.UpdateBefore && kind != table.Delete:
	case e.format == Debezium:
		before, after, operation = row, none, remove
	default:
		operation = remove
	}
	image := func(key string, row int) {
		if dst = append(dst, key...); row == none {
			dst = append(dst, "null"...)
			return
		}
		dst, _ = e.rows.Append(append(dst, words.open...), row) // JSON never fails
		dst = append(dst, words.close...)
	}
	if image(words.after, after); before != none || e.format != Maxwell {
		image(words.before, before)
	}
	dst = append(append(append(append(dst, words.operation...), words.names[operation]...), `",`...), e.envelope.origin...)
	now := time.Now().UnixMilli()
	if e.format == Maxwell {
		now /= 1000
	}
	return append(strconv.AppendInt(dst, now, 10), '}'), rows, nil
}
