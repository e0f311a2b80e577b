package demo

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"time"
)

const (
	eventsShown = 8
	eventsWait  = time.Minute
)

// events is a running "stencil events", of which only the first lines are kept.
type events struct {
	lines chan string
	stop  func()
}

func (d demo) startEvents(ctx context.Context) (*events, error) {
	fmt.Fprintf(d.out, "\n$ stencil events -n %s &\n", namespace)
	cmd := d.cluster.StencilCommand(ctx, "events", "-n", namespace)
	output, err := cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	cmd.Stderr = cmd.Stdout
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	e := &events{lines: make(chan string, eventsShown), stop: func() {
		_ = cmd.Process.Kill() // It runs until it is stopped, so its exit says nothing.
		_ = cmd.Wait()
	}}
	go func() {
		defer close(e.lines)
		for scanner, n := bufio.NewScanner(output), 0; scanner.Scan(); n++ {
			if n < eventsShown {
				e.lines <- scanner.Text()
			}
		}
	}()
	return e, nil
}

func (e *events) showFirst(ctx context.Context, out io.Writer) error {
	ctx, cancel := context.WithTimeoutCause(ctx, eventsWait, fmt.Errorf("stencil events showed no placements in %v", eventsWait))
	defer cancel()
	fmt.Fprintln(out)
	for range eventsShown {
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case line, ok := <-e.lines:
			if !ok {
				return errors.New("stencil events ended early")
			}
			fmt.Fprintln(out, line)
		}
	}
	fmt.Fprint(out, "...\n\n")
	return nil
}
