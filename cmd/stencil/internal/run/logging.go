package run

import (
	"context"
	"io"
	"log/slog"
	"strconv"
	"strings"

	"github.com/go-logr/logr"
	"k8s.io/klog/v2"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"
)

// libraryVerbosity is the level at which controller-runtime's running
// commentary shows. Its errors always do.
const libraryVerbosity = 2

// setUpLogging returns the process's logger, and sends the libraries' logs to it.
func setUpLogging(w io.Writer, format string, verbosity uint8) logr.Logger {
	opts := &slog.HandlerOptions{Level: -slog.Level(verbosity), ReplaceAttr: plainLevel}
	var handler slog.Handler = slog.NewTextHandler(w, opts)
	if format == "json" {
		handler = slog.NewJSONHandler(w, opts)
	}
	log := logr.FromSlogHandler(withoutFalseAlarms{handler})
	ctrllog.SetLogger(log.V(libraryVerbosity))
	klog.SetLoggerWithOptions(log, klog.ContextualLogger(true))
	_ = new(klog.Level).Set(strconv.Itoa(int(verbosity))) // sets klog's global level; any number is valid
	return log
}

// plainLevel names all verbose levels DEBUG, and not DEBUG+3 to DEBUG-6.
func plainLevel(_ []string, attr slog.Attr) slog.Attr {
	if attr.Key == slog.LevelKey {
		if level, ok := attr.Value.Any().(slog.Level); ok && level < slog.LevelInfo {
			return slog.Any(slog.LevelKey, slog.LevelDebug)
		}
	}
	return attr
}

// withoutFalseAlarms drops the errors that libraries log in every clean stop.
type withoutFalseAlarms struct{ slog.Handler }

func (h withoutFalseAlarms) Handle(ctx context.Context, record slog.Record) error {
	drop := false
	if record.Level >= slog.LevelError {
		record.Attrs(func(attr slog.Attr) bool {
			text := attr.Value.String()
			drop = attr.Key == "err" && (text == "leader election lost" || strings.HasSuffix(text, context.Canceled.Error()))
			return !drop
		})
	}
	if drop {
		return nil
	}
	return h.Handler.Handle(ctx, record)
}

func (h withoutFalseAlarms) WithAttrs(attrs []slog.Attr) slog.Handler {
	return withoutFalseAlarms{h.Handler.WithAttrs(attrs)}
}

func (h withoutFalseAlarms) WithGroup(name string) slog.Handler {
	return withoutFalseAlarms{h.Handler.WithGroup(name)}
}
