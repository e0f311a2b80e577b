package live

import (
	"context"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/stencil-scheduler/stencil/scheduler/internal/inspect"
)

// ServeBooks answers with the core's books as text. Deciding pauses while they are listed.
func (l *Loop) ServeBooks(w http.ResponseWriter, r *http.Request) {
	if err := l.Ready(r); err != nil {
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
		return
	}
	books := make(chan []string, 1)
	l.inbox.put(func(context.Context) { books <- inspect.Inspector{Placer: l.cycle.Placer}.Books() })
	select {
	case lines := <-books:
		slices.Sort(lines)
		w.Header().Set("Content-Type", "text/plain; charset=utf-8")
		_, _ = io.WriteString(w, strings.Join(lines, "\n")+"\n") // The reader may have gone.
	case <-r.Context().Done():
	}
}
