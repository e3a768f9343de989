package console_test

import (
	"regexp"
	"strconv"
	"testing"

	"nexus/plugins/sink/console"
	"nexus/sdk/sdktest"
	"nexus/table"
)

func TestConformance(t *testing.T) {
	id := regexp.MustCompile(`(?m)^\+I shop\.everything \{"id":(\d+),`)
	sdktest.Sink(t, sdktest.SinkSuite{Plugin: console.Plugin, NewTarget: func(*testing.T) (string, func(string) []int64) {
		return "", func(stdout string) (ids []int64) {
			for _, m := range id.FindAllStringSubmatch(stdout, -1) {
				n, _ := strconv.ParseInt(m[1], 10, 64)
				ids = append(ids, n)
			}
			return ids
		}
	}})
}

func TestControlCharactersStayText(t *testing.T) {
	rows := table.NewRows(sdktest.Table("t\x1B[2J", "s = string"))
	rows.Columns[0].String("\x1B[31m\n")
	rows.End(table.Delete)
	feed := sdktest.Feed(rows.Batch())
	for options, want := range map[string]string{"": `-D t\x1b[2J {"s":"\u001B[31m\n"}` + "\n", "log.print.data = false": ""} {
		if got := sdktest.Run(t, "source { Feed {} }\nsink { Console { "+options+" } }", feed, console.Plugin).Must(t).Stdout; got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
