package jdbc

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"nexus/plugins/internal/database"
	"nexus/plugins/internal/jdbc"
)

// Check finds what would stop the first rows: a missing table, column or grant.
func (s *sink) Check(ctx context.Context) error {
	errs := []error{s.pool.With(ctx, jdbc.Use{}, func(database.Conn) error { return nil })}
	for _, b := range s.bindings {
		if b.custom != nil || errs[0] != nil {
			continue
		}
		actual, err := s.describe(ctx, b.want.Name, false)
		switch {
		case err != nil, s.creates() && (actual == nil || s.SchemaMode == database.Recreate):
		case actual == nil:
			err = s.missingTable(b)
		default:
			shared := slices.ContainsFunc(s.bindings, func(other *binding) bool { return other != b && other.want.Name == b.want.Name })
			if _, err = s.newPlan(b, actual); err == nil || shared { // a shared target gains the columns that it lacks
				err = s.checkGrants(ctx, b)
			}
		}
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}

// checkGrants has the server plan statements that touch no row.
func (s *sink) checkGrants(ctx context.Context, b *binding) error {
	if s.pool.System == database.SQLite {
		return nil
	}
	var lacking []error
	err := s.pool.With(ctx, jdbc.Use{Database: b.want.Name.Database}, func(conn database.Conn) error {
		actual, err := conn.Describe(ctx, b.want.Name)
		if err != nil {
			return err
		}
		path, column := conn.Syntax().Path(b.want.Name), conn.Syntax().Quote(actual.Columns[0].Name)
		probes := [][2]string{{"INSERT", "INSERT INTO %s (%s) VALUES (DEFAULT)"}, {"UPDATE", "UPDATE %s SET %s = DEFAULT WHERE 1=0"}, {"DELETE", "DELETE FROM %s WHERE %s IS NULL AND 1=0"}}
		for i, probe := range probes {
			if i > 0 && !b.upserts && !b.source.Changelog {
				break
			}
			refusal, _ := errors.AsType[*database.ServerError](conn.Exec(ctx, "EXPLAIN "+fmt.Sprintf(probe[1], path, column)))
			if refusal != nil && slices.Contains([]string{"1142", "1143", "42501"}, refusal.Code) {
				lacking = append(lacking, s.At("username").Errorf("the user may not %s in %s", probe[0], b.want.Name).
					Suggest("run GRANT SELECT, %s ON %s TO %s;", probe[0], path, conn.Syntax().Quote(s.pool.User)))
			}
		}
		return nil
	})
	return cmp.Or(err, errors.Join(lacking...))
}
