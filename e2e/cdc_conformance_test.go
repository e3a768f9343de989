package e2e

import (
	"fmt"
	"testing"

	"go.uber.org/goleak"

	"nexus/plugins/source/mysqlcdc"
	"nexus/sdk/sdktest"
)

func TestChangeCaptureConforms(t *testing.T) {
	from := mySQL(t).NewDatabase(t)
	from.Run("CREATE TABLE t (id INT PRIMARY KEY, s TEXT); INSERT INTO t SELECT n, CONCAT('row ', n) FROM %s", numbers(200))
	options := fmt.Sprintf("%s\ndatabase-names = [%s], snapshot.split.size = 70", from.Login(), from.Database)
	sdktest.Source(t, mysqlcdc.Plugin, options, goleak.IgnoreCurrent())
}
