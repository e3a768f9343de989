package main

func (b *bench) icebergScenarios() []scenario { return nil }
