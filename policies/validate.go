package policies

import (
	"errors"
	"fmt"
	"net"
	"net/url"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/validation/field"

	configv1alpha1 "github.com/stencil-scheduler/stencil/api/config/v1alpha1"
)

const (
	// maxRules bounds the operator's validations, likewise the mutations, and the exceptions of a rule.
	maxRules = 64
	// maxLifetime keeps a CA's lifetime, which is a multiple, within a time.Duration.
	maxLifetime = 10 * 365 * 24 * time.Hour
)

// validate reports every fault in cfg. Its own rules may not have the name of one that is always on.
func validate(cfg Config, builtIn []configv1alpha1.RuleFile) error {
	v := validator{cfg: cfg, names: map[string]bool{}}
	oneOf(&v, field.NewPath("mode"), cfg.Mode, configv1alpha1.ModeAuto, configv1alpha1.ModePolicy, configv1alpha1.ModeWebhook)
	oneOf(&v, field.NewPath("guards"), cfg.Guards, actions...)
	v.webhook(field.NewPath("webhook"), cfg.Webhook)
	if len(cfg.Mutations) > maxRules || len(cfg.Validations) > maxRules {
		return fmt.Errorf("admission: at most %d mutations and %[1]d validations", maxRules)
	}
	for i, use := range cfg.Use {
		v.item = Fault{Section: Uses, Index: i, Rule: use.Name}
		v.use(use)
	}
	for _, rule := range builtIn {
		v.names[rule.RuleName()] = true
	}
	for i, rule := range cfg.Mutations {
		v.item = Fault{Section: Mutations, Index: i, Rule: rule.Name}
		v.unlessCELFails(func() { v.mutation(rule) })
	}
	for i, rule := range cfg.Validations {
		v.item = Fault{Section: Validations, Index: i, Rule: rule.Name}
		v.unlessCELFails(func() { v.validation(rule) })
	}
	return v.err()
}

type validator struct {
	cfg   Config
	names map[string]bool
	// item is the one being checked. Paths start there.
	item   Fault
	faults []*Fault
}

func (v *validator) err() error {
	joined := make([]error, len(v.faults))
	for i, fault := range v.faults {
		joined[i] = fault
	}
	return errors.Join(joined...)
}

// unlessCELFails survives the expressions at which CEL's checker panics, such as [?dyn(x)].
func (v *validator) unlessCELFails(check func()) {
	defer func() {
		if cause := recover(); cause != nil {
			v.failf(nil, "CEL's own checker fails on it, as it does on an optional item of unknown type in a list: %v", cause)
		}
	}()
	check()
}

func (v *validator) failf(path *field.Path, format string, args ...any) {
	v.report(path, fmt.Errorf(format, args...))
}

// report takes a nil path for the whole item.
func (v *validator) report(path *field.Path, err error) {
	if err == nil {
		return
	}
	fault := v.item
	fault.Err = err
	if path != nil {
		fault.Field = path.String()
	}
	v.faults = append(v.faults, &fault)
}

func oneOf[T ~string](v *validator, path *field.Path, value T, valid ...T) {
	if !slices.Contains(valid, value) {
		v.failf(path, "%q is not one of %q", value, valid)
	}
}

func (v *validator) webhook(path *field.Path, cfg configv1alpha1.Webhook) {
	oneOf(v, path.Child("certificates"), cfg.Certificates, configv1alpha1.CertificatesBuiltIn, configv1alpha1.CertificatesCertManager)
	shortest := 10 * time.Second
	if cfg.Certificates == configv1alpha1.CertificatesCertManager {
		shortest = time.Hour // cert-manager's own limit
	}
	if lifetime := cfg.CertificateLifetime.Duration; lifetime < shortest || lifetime > maxLifetime {
		v.failf(path.Child("certificateLifetime"), "%s is not between %s and %s", lifetime, shortest, maxLifetime)
	}
	if u, err := url.Parse(cfg.URL); cfg.URL != "" && (err != nil || u.Hostname() == "" || strings.TrimSuffix(cfg.URL, "/") != "https://"+u.Host) {
		v.failf(path.Child("url"), "%q is not of the form https://host:port", cfg.URL)
	}
	if _, err := net.ResolveTCPAddr("tcp", portOnly(cfg.Address)); cfg.Address != "" && err != nil {
		v.failf(path.Child("address"), "%q is not of the form host:port", cfg.Address)
	}
}

// portOnly drops the host from an address, so that checking it looks up no name.
func portOnly(address string) string {
	if _, port, err := net.SplitHostPort(address); err == nil {
		return ":" + port
	}
	return address
}
