// Package github holds this repository's workflows, which every new kit gets too. It is here because GitHub reads
// them nowhere else, and embed follows no link.
package github

import "embed"

// Files is a kit's .github folder.
//
//go:embed install-kubecarry.sh login.sh workflows/images.yml workflows/upstream.yml
var Files embed.FS
