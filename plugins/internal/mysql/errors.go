package mysql

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"

	protocol "github.com/go-mysql-org/go-mysql/mysql"

	"nexus/plugins/internal/database"
)

var (
	// passingCodes are too many connections, a shutdown, a killed or timed-out connection, a lock
	// wait, a deadlock, and a table that changed under a statement.
	passingCodes = []uint16{1040, 1053, 1152, 1158, 1159, 1160, 1161, 1180, 1205, 1213, 1317, 1412, 1615, 1927, 4031}
	// coercionCodes are errors in strict mode, and warnings where the server stores something else.
	coercionCodes = []uint16{1048, 1263, 1264, 1265, 1292, 1299, 1300, 1366, 1367, 1406, 1416, 3140, 3144, 3157, 3643, 3854, 3988}
	// constraintCodes are foreign keys, triggers, partitions and checks.
	constraintCodes = []uint16{1216, 1217, 1451, 1452, 1526, 1644, 3819, 4025}

	advice = map[uint16]string{
		1044: "grant the user access to that database", 1045: "check username and password", 1698: "check username and password",
		1049: "check the database in url", 1142: "grant it, as nexus validate --connect shows",
		1227: "grant it, as nexus validate --connect shows", 3159: "remove useSSL=false or sslMode=DISABLED from url",
	}
)

// guardText is part of the error that an upsert raises when it meets the row of another key.
const guardText = "~(0)"

func refusal(code uint16, message string) *database.ServerError {
	e := &database.ServerError{Code: strconv.Itoa(int(code)), Message: message}
	switch {
	case slices.Contains(passingCodes, code):
		e.Failure = database.Passing
	case code == protocol.ER_DUP_ENTRY:
		e.Failure = database.Duplicate
	case code == protocol.ER_DATA_OUT_OF_RANGE && (strings.Contains(message, guardText) || strings.Contains(message, "~0")):
		e.Failure, e.Message = database.Duplicate, "another row has the same value in a unique index"
	case slices.Contains(coercionCodes, code), slices.Contains(constraintCodes, code):
		e.Failure = database.BadValue
	case advice[code] != "":
		e.Message += "; " + advice[code]
	}
	return e
}

func (c *Conn) explain(ctx context.Context, err error) error {
	if err == nil {
		return nil
	}
	if e, ok := errors.AsType[*protocol.MyError](err); ok {
		return refusal(e.Code, e.Message)
	}
	if cause := context.Cause(ctx); cause != nil {
		return cause
	}
	return &database.LostError{Address: c.Endpoint.Address, Cause: err}
}

// IsCode reports whether err is one of some errors of the server.
func IsCode(err error, codes ...uint16) bool {
	e, ok := errors.AsType[*database.ServerError](err)
	return ok && slices.ContainsFunc(codes, func(code uint16) bool { return e.Code == strconv.Itoa(int(code)) })
}
