package engine

import (
	"slices"

	"nexus/config"
	"nexus/sdk"
)

func (s *stage) endpoints() []string {
	if linked, ok := s.Impl.(sdk.Linked); ok {
		return linked.Endpoints()
	}
	return nil
}

func (p *pipeline) feeds(endpoint string) bool {
	return slices.ContainsFunc(p.sinks, func(s *stage) bool { return slices.Contains(s.endpoints(), endpoint) })
}

// warnOfLoops finds sources whose rows are written back to where they are read from.
func (p *pipeline) warnOfLoops(warn func(*config.Problem)) {
	checked := map[[2]*stage]bool{}
	for _, in := range p.inputs() {
		pair := [2]*stage{in.source, in.sink}
		if checked[pair] {
			continue
		}
		checked[pair] = true
		written := in.sink.endpoints()
		for _, endpoint := range in.source.endpoints() {
			if slices.Contains(written, endpoint) {
				warn(in.sink.pos.Warnf("this job loops: it writes to %s, which it also reads, so its rows come back to it", endpoint))
			}
		}
	}
}
