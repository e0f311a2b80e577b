package main

import (
	"bytes"
	"cmp"
	"debug/buildinfo"
	"encoding/json"
	"net/url"
)

// bill is a CycloneDX software bill of materials.
type bill struct {
	Format      string `json:"bomFormat"`
	SpecVersion string `json:"specVersion"`
	Metadata    struct {
		Component component `json:"component"`
	} `json:"metadata"`
	Components []component `json:"components"`
}

type component struct {
	Type    string `json:"type"`
	Name    string `json:"name"`
	Version string `json:"version"`
	PURL    string `json:"purl"`
}

// sbom lists the modules that the linker put into a program, which are far
// fewer than go.mod's.
func sbom(program []byte, version string) ([]byte, error) {
	info, err := buildinfo.Read(bytes.NewReader(program))
	if err != nil {
		return nil, err
	}
	b := bill{Format: "CycloneDX", SpecVersion: "1.6", Components: []component{goModule("library", "stdlib", info.GoVersion)}}
	b.Metadata.Component = goModule("application", info.Main.Path, version)
	for _, dep := range info.Deps {
		dep = cmp.Or(dep.Replace, dep)
		b.Components = append(b.Components, goModule("library", dep.Path, dep.Version))
	}
	return json.MarshalIndent(b, "", "  ")
}

func goModule(kind, path, version string) component {
	return component{Type: kind, Name: path, Version: version, PURL: "pkg:golang/" + path + "@" + url.QueryEscape(version)}
}
