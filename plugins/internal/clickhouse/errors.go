package clickhouse

import (
	"errors"
	"regexp"
	"slices"
	"strings"

	"nexus/plugins/internal/database"
	"nexus/sdk"
)

// Codes of the server's errors.
var (
	// passing: a timeout, overload, a replica or Keeper that is away, too many parts, no memory or space.
	passing = []string{"159", "202", "209", "210", "236", "241", "242", "243", "252", "279", "285", "286", "319", "394", "425", "999"}
	// badValues: text that a type cannot parse, and a violated constraint. Both are found before anything is written.
	badValues = []string{"117", "469"}
	// unknownTable: of a table, and of a database.
	unknownTable = []string{"60", "81"}
)

var (
	exceptionText = regexp.MustCompile(`(?s)Code: (\d+)[.,] (?:e\.displayText\(\) = )?DB::\w+: (.*)`)
	exceptionEnd  = regexp.MustCompile(`(?s)(, e\.what\(\) = | \(version |\r\n).*`)
)

// exceptionIn finds the server's error in what it sent, or returns nil.
func exceptionIn(body []byte) error {
	parts := exceptionText.FindSubmatch(body)
	if parts == nil {
		return nil
	}
	return refusal(string(parts[1]), exceptionEnd.ReplaceAllString(string(parts[2]), ""))
}

func refusal(code, message string) error {
	const longest = 600
	e := &database.ServerError{Code: code, Message: strings.TrimSpace(strings.TrimPrefix(message, "DB::Exception: "))}
	if len(e.Message) > longest {
		e.Message = strings.ToValidUTF8(e.Message[:longest], "") + "..."
	}
	switch e.Message += " (code " + code + ")"; {
	case strings.Contains(message, "Too many partitions"):
		e.Message += "; raise max_partitions_per_insert_block in clickhouse.config"
	case slices.Contains(passing, code):
		e.Failure = database.Passing
	case slices.Contains(badValues, code) && !strings.Contains(message, "while pushing to view"):
		e.Failure = database.BadValue
	}
	return e
}

func lacksTable(err error) bool {
	e, ok := errors.AsType[*database.ServerError](err)
	return ok && slices.Contains(unknownTable, e.Code)
}

// lost sorts an error of a transport that is not the server's own.
func (e *endpoint) lost(err error) error {
	if permanent, ok := errors.AsType[sdk.PermanentError](err); ok {
		return permanent
	}
	if _, refused := errors.AsType[*database.ServerError](err); refused || err == nil {
		return err
	}
	return &database.LostError{Address: strings.Join(e.hosts, ", "), Cause: err}
}
