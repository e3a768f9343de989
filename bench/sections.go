package main

// section is one table of the report.
type section struct {
	title     string
	scenarios []scenario
}

func (b *bench) sections() []section {
	return append(b.localSections(), b.serverSections()...)
}

func (b *bench) localSections() []section {
	return []section{
		{"Files", b.fileScenarios()},
		{"SQL", b.sqlScenarios()},
		{"Aggregates", b.aggregateScenarios()},
		{"Metrics", b.metricsScenarios()},
	}
}
