// Package sbom writes what is inside a layer as SPDX 2.3.
package sbom

import (
	"bytes"
	"fmt"
	"time"

	spdxjson "github.com/spdx/tools-golang/json"
	"github.com/spdx/tools-golang/spdx/v2/common"
	"github.com/spdx/tools-golang/spdxlib"

	"github.com/imgctl/imgctl/internal/base/digest"
	"github.com/imgctl/imgctl/internal/format/component"
	"github.com/imgctl/imgctl/internal/format/sysext"
)

// Write returns the document for a layer whose layer image has the given digest. created is the only time in the
// document, which is therefore as reproducible as the layer image.
func Write(l sysext.Layer, image digest.SHA256, created time.Time) ([]byte, error) {
	name := l.Stem()
	d := newDocument(name, image, created)
	layer := component.New("generic", l.Extension(), l.Version, "arch", string(l.Arch))
	layer.SHA256 = image
	root := d.add(layer)
	d.relateIDs(d.SPDXIdentifier, common.TypeRelationshipDescribe, root.PackageSPDXIdentifier)
	for _, c := range l.Components {
		d.relate(root, common.TypeRelationshipContains, d.addPackaged(c, l.BuiltFrom))
	}
	programs, err := GoPrograms(l.Tree)
	if err != nil {
		return nil, err
	}
	for _, p := range programs {
		parent := root
		if p.From != nil {
			parent = d.addPackaged(*p.From, l.BuiltFrom)
		}
		for _, module := range withKubernetesVersions(p, l) {
			d.relate(parent, common.TypeRelationshipStaticLink, d.add(module))
		}
	}
	if err := spdxlib.ValidateDocument(&d.Document); err != nil {
		return nil, fmt.Errorf("the SBOM of %s is not valid: %w", name, err)
	}
	var out bytes.Buffer
	err = spdxjson.Write(&d.Document, &out, spdxjson.Indent(" "), spdxjson.EscapeHTML(false))
	return out.Bytes(), err
}
