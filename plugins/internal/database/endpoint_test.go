package database

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"nexus/sdk"
)

func readURL(url string) string {
	var warnings []string
	e, err := (&Login{URL: url}).Endpoint(func(p *sdk.Problem) { warnings = append(warnings, p.Message) })
	if err != nil {
		return err.Error()
	}
	return fmt.Sprint(e, " tls=", e.TLS, " zone=", e.Zone, " ", e.ConnectTimeout, " ", e.User, " ", warnings)
}

func TestURLs(t *testing.T) {
	for url, want := range map[string]string{
		"jdbc:mysql://db/shop?useSSL=false&serverTimezone=GMT%2B8&useUnicode=true":        "mysql://db:3306/shop tls=1 zone=GMT+8 30s  []",
		"jdbc:mariadb://[::1]:7/?sslMode=verify-full&useSSL=false&amp;connectTimeout=500": "mysql://[::1]:7/ tls=4 zone=UTC 500ms",
		"jdbc:mysql://db?useSSL=true&verifyServerCertificate=true&x=1&tinyInt1isBit=true": "tls=3 zone=UTC 30s  [these URL parameters have no effect, and are ignored: tinyInt1isBit, x]",
		"jdbc:postgresql://db/a%20b?ssl=true&connectTimeout=5&user=u&password=hidden":     "postgresql://db:5432/a b tls=4 zone=UTC 5s u []",
		"jdbc:sqlite:data/a.db":                    "sqlite:data/a.db",
		"jdbc:sqlite:///tmp/a.db":                  "sqlite:/tmp/a.db",
		"jdbc:sqlite::memory:":                     "names no SQLite file",
		"jdbc:oracle:thin:u/hidden@db":             "no driver for oracle",
		"jdbc:mysql://u:hidden@db/x":               "move that to username and password",
		"jdbc:mysql://a,b/x":                       "several hosts",
		"jdbc:mysql://db/x?serverTimezone=Mars/Up": "there is no time zone",
	} {
		if got := readURL(url); !strings.Contains(got, want) || strings.Contains(got, "hidden") {
			t.Errorf("%s:\n got %s\nwant %s", url, got, want)
		}
	}
}

func FuzzURLsKeepTheirPassword(f *testing.F) {
	f.Add("mysql://db:1/x?a=b")
	f.Fuzz(func(t *testing.T, text string) {
		const password = "hidden-word"
		if got := readURL("jdbc:" + text + "&password=" + password); strings.Contains(text, "?") && !strings.Contains(text, password) && strings.Contains(got, password) {
			t.Error(got)
		}
	})
}

func TestMarksAreFoundOnlyOutsideQuotesAndComments(t *testing.T) {
	for sql, want := range map[string][]string{
		"a ? '?\\'?' `?` \"?\" /* ? */ ? -- ?\n# ?\n;": {"a ", " '?\\'?' `?` \"?\"   ", ""},
		"a--? /*+ ? */": {"a--", " /*+ ? */"},
	} {
		if got := CutAtMarks(sql, MySQL); !slices.Equal(got, want) {
			t.Errorf("%s: got %q", sql, got)
		}
	}
	if got := CutAtMarks(`'\' ? # ?`, PostgreSQL); len(got) != 3 {
		t.Errorf("got %q", got)
	}
}
