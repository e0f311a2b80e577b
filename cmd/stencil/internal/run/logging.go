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
	log := logr.FromSlogHandler(quietHandler{Handler: handler})
	ctrllog.SetLogger(logr.FromSlogHandler(quietHandler{Handler: handler, demote: libraryVerbosity}))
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

// quietHandler lowers the level of all but errors, and drops false alarms.
type quietHandler struct {
	slog.Handler
	demote slog.Level
}

func (h quietHandler) level(level slog.Level) slog.Level {
	if level >= slog.LevelError {
		return level
	}
	return level - h.demote
}

func (h quietHandler) Enabled(ctx context.Context, level slog.Level) bool {
	return h.Handler.Enabled(ctx, h.level(level))
}

func (h quietHandler) Handle(ctx context.Context, record slog.Record) error {
	if record.Level = h.level(record.Level); record.Level >= slog.LevelError && isFalseAlarm(record) {
		return nil
	}
	return h.Handler.Handle(ctx, record)
}

func (h quietHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	return quietHandler{h.Handler.WithAttrs(attrs), h.demote}
}

func (h quietHandler) WithGroup(name string) slog.Handler {
	return quietHandler{h.Handler.WithGroup(name), h.demote}
}

// isFalseAlarm recognises the errors that libraries log in every clean stop.
func isFalseAlarm(record slog.Record) (found bool) {
	record.Attrs(func(attr slog.Attr) bool {
		found = attr.Key == "err" && strings.HasSuffix(attr.Value.String(), context.Canceled.Error())
		return !found
	})
	return found
}
