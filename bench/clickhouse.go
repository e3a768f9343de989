package main

func (b *bench) clickHouseScenarios() []scenario { return nil }
