package engine

import (
	"cmp"
	"context"
	"log/slog"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"nexus/config"
)

// minSecretLength keeps a password such as "1" from starring out every line number.
const minSecretLength = 4

// redactor removes a job's secrets from text that libraries and servers may have put them in.
type redactor struct{ replacer *strings.Replacer }

func newRedactor(secrets []string) redactor {
	var pairs []string
	for _, s := range slices.SortedFunc(slices.Values(secrets), func(a, b string) int { return cmp.Compare(len(b), len(a)) }) {
		if len(s) < minSecretLength {
			continue
		}
		quoted := strconv.Quote(s)
		for _, form := range []string{s, quoted[1 : len(quoted)-1], url.QueryEscape(s), url.PathEscape(s)} {
			pairs = append(pairs, form, config.Redacted)
		}
	}
	return redactor{strings.NewReplacer(pairs...)}
}

func (r redactor) problems(problems config.Problems) config.Problems {
	for _, p := range problems {
		p.Message, p.Suggestion = r.replacer.Replace(p.Message), r.replacer.Replace(p.Suggestion)
	}
	return problems
}

type redactedError struct {
	text  string
	cause error
}

func (e redactedError) Error() string { return e.text }
func (e redactedError) Unwrap() error { return e.cause }

func (r redactor) err(err error) error {
	if err == nil {
		return nil
	}
	return redactedError{r.replacer.Replace(err.Error()), err}
}

type redactingHandler struct {
	slog.Handler
	redactor
}

func (h redactingHandler) attr(a slog.Attr) slog.Attr {
	text := a.Value.Resolve().String()
	if clean := h.replacer.Replace(text); clean != text {
		return slog.String(a.Key, clean)
	}
	return a
}

func (h redactingHandler) Handle(ctx context.Context, r slog.Record) error {
	clean := slog.NewRecord(r.Time, r.Level, h.replacer.Replace(r.Message), r.PC)
	r.Attrs(func(a slog.Attr) bool {
		clean.AddAttrs(h.attr(a))
		return true
	})
	return h.Handler.Handle(ctx, clean)
}

func (h redactingHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	clean := make([]slog.Attr, len(attrs))
	for i, a := range attrs {
		clean[i] = h.attr(a)
	}
	return redactingHandler{h.Handler.WithAttrs(clean), h.redactor}
}

func (h redactingHandler) WithGroup(name string) slog.Handler {
	return redactingHandler{h.Handler.WithGroup(name), h.redactor}
}
