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
		{"Formats and compression", b.formatScenarios()},
		{"Other shapes of data", b.untunedScenarios()},
		{"SQL", b.sqlScenarios()},
		{"Files and SQL beside SeaTunnel", b.seaTunnelScenarios()},
		{"Transforms", b.transformScenarios()},
		{"FakeSource, Console and Assert", b.trialScenarios()},
		{"Aggregates", b.aggregateScenarios()},
		{"Growth", b.growthScenarios()},
		{"Metrics", b.metricsScenarios()},
		{"A pool of workers", b.poolScenarios()},
	}
}
