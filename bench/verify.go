package main

func (b *bench) verifyScenarios() []scenario { return nil }
