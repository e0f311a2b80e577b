package demo

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/stencil-scheduler/stencil/test/internal/progress"
)

// streamEvents starts "stencil events" and returns once it is watching. Its
// lines are shown as they come, the last ones by the time that stop returns.
func (d demo) streamEvents(ctx context.Context) (stop func() error, err error) {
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
	lines := bufio.NewScanner(output)
	showNext := func() bool {
		more := lines.Scan()
		if more {
			progress.Println(d.out, lines.Text())
		}
		return more
	}
	if !showNext() {
		return nil, errors.Join(errors.New("stencil events ended without a word"), cmd.Wait())
	}
	shown := make(chan struct{})
	go func() {
		defer close(shown)
		for more := true; more; {
			more = showNext()
		}
	}()
	return func() error {
		_ = cmd.Process.Signal(os.Interrupt) // If it has ended already, Wait says how.
		<-shown
		if err := cmd.Wait(); err != nil {
			return fmt.Errorf("stencil events: %w", err)
		}
		return nil
	}, nil
}
