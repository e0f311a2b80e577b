package document

import (
	"slices"

	"go.yaml.in/yaml/v4"
)

// This file has what kubectl's older parser reads differently from the library.

// markScalar has "yes" and "off" count as booleans, and a date as text.
func markScalar(node *yaml.Node) {
	if node.Tag == "!!timestamp" || node.Tag == "!!merge" {
		node.Tag = "!!str"
	}
	if node.Style != 0 { // It has quotes or a tag.
		return
	}
	switch node.Value {
	case "y", "Y", "yes", "Yes", "YES", "on", "On", "ON":
		node.Tag, node.Value = "!!bool", "true"
	case "n", "N", "no", "No", "NO", "off", "Off", "OFF":
		node.Tag, node.Value = "!!bool", "false"
	}
}

// mergeInOrder lets a "<<" override the keys above it, by making those its last source.
func mergeInOrder(mapping *yaml.Node) {
	for i := 2; i < len(mapping.Content); i += 2 {
		if mapping.Content[i].Tag != "!!merge" {
			continue
		}
		above, rest := mapping.Content[:i], mapping.Content[i:]
		sources := rest[1:2]
		if rest[1].Kind == yaml.SequenceNode {
			sources = rest[1].Content
		}
		sources = slices.Concat(sources, []*yaml.Node{{Kind: yaml.MappingNode, Content: above}})
		rest[1] = &yaml.Node{Kind: yaml.SequenceNode, Content: sources, Line: rest[1].Line}
		mapping.Content, i = rest, 0
	}
}
