package main

func (b *bench) metricsScenarios() []scenario { return nil }
