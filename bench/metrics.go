package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"sync"
	"time"

	"nexus/sdk"
)

// metricsScenarios time a job that waits for nothing but the processor, alone and while it is watched.
func (b *bench) metricsScenarios() []scenario {
	return []scenario{{"metrics: CSV to Parquet", b.rows, func() ([]contender, error) {
		job, plain, err := b.prepare(fileJob{data: orders(b.rows), from: csvForm, to: parquetForm, alone: true})
		if err != nil {
			return nil, err
		}
		return append(plain, contender{"nexus run --http, watched", func() (cost, error) { return b.watched(job) }, plain[0].check}), nil
	}}}
}

// watched asks for the metrics and for the page's status twice a second, far more often than Prometheus would.
func (b *bench) watched(job string) (cost, error) {
	path, err := b.writeJob(job)
	if err != nil {
		return cost{}, err
	}
	free, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return cost{}, err
	}
	address := free.Addr().String()
	if err := free.Close(); err != nil {
		return cost{}, err
	}
	ctx, stop := context.WithCancel(context.Background())
	var watching sync.WaitGroup
	answers := 0
	watching.Go(func() {
		for wait := 100 * time.Millisecond; sdk.Sleep(ctx, wait) == nil; wait = time.Second / 2 {
			for _, page := range []string{"metrics", "status"} {
				if response, err := http.Get(fmt.Sprintf("http://%s/%s", address, page)); err == nil {
					if _, err = io.Copy(io.Discard, response.Body); response.Body.Close() == nil && err == nil && response.StatusCode == http.StatusOK {
						answers++
					}
				}
			}
		}
	})
	command := b.nexusRun(path)
	command.Args = append(command.Args, "--http", address)
	spent, err := timeCommand(command)
	stop()
	if watching.Wait(); err == nil && answers == 0 {
		err = errors.New("the job ended before it was asked anything; raise -rows")
	}
	return spent, err
}
