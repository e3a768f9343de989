package binlog

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	protocol "github.com/go-mysql-org/go-mysql/mysql"
	"github.com/google/uuid"
)

// Position is a place between two transactions.
type Position struct {
	// Server is the identity of the server that File and Offset belong to.
	Server string `json:"server"`
	File   string `json:"file"`
	Offset int64  `json:"offset"`
	// GTIDs are all the transactions before it, which any replica understands. It is nil without GTIDs.
	GTIDs *string `json:"gtids,omitempty"`
}

func (p Position) String() string { return fmt.Sprintf("%s:%d", p.File, p.Offset) }

// Reached reports whether p is at or after another position on the same server.
func (p Position) Reached(other Position) bool {
	// A file's number grows past its leading zeros.
	return cmp.Or(len(p.File)-len(other.File), strings.Compare(p.File, other.File), cmp.Compare(p.Offset, other.Offset)) >= 0
}

// gtid names one transaction: by source, tag and number in MySQL; by domain, server and number in MariaDB.
type gtid struct {
	source         uuid.UUID
	tag            string
	domain, server uint32
	number         int64
}

func (g gtid) String() string {
	switch {
	case g.number == 0:
		return ""
	case g.source == uuid.Nil:
		return fmt.Sprintf("%d-%d-%d", g.domain, g.server, g.number)
	case g.tag != "":
		return fmt.Sprintf("%s:%s:%d", g.source, g.tag, g.number)
	}
	return fmt.Sprintf("%s:%d", g.source, g.number)
}

// gtidSet is the transactions so far. MariaDB needs only the last of each domain.
type gtidSet struct {
	all  *protocol.MysqlGTIDSet
	last map[uint32]gtid
}

func parseGTIDs(text string, mariaDB bool) (*gtidSet, error) {
	if text = strings.Join(strings.Fields(text), ""); !mariaDB {
		set := protocol.NewMysqlGTIDSet()
		return &gtidSet{all: &set}, set.Update(text)
	}
	s := &gtidSet{last: map[uint32]gtid{}}
	for part := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == ',' }) {
		var g gtid
		if _, err := fmt.Sscanf(part, "%d-%d-%d", &g.domain, &g.server, &g.number); err != nil {
			return nil, fmt.Errorf("%q is no GTID of MariaDB", part)
		}
		s.add(g)
	}
	return s, nil
}

func (s *gtidSet) add(g gtid) {
	if s.all != nil {
		s.all.AddGTIDWithTag(g.source, protocol.NewTag(g.tag), g.number)
	} else {
		s.last[g.domain] = g
	}
}

func (s *gtidSet) String() string {
	if s.all != nil {
		return s.all.String()
	}
	var parts []string
	for _, domain := range slices.Sorted(maps.Keys(s.last)) {
		parts = append(parts, s.last[domain].String())
	}
	return strings.Join(parts, ",")
}
