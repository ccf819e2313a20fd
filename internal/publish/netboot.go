package publish

import (
	"bytes"
	"context"
	"slices"

	"github.com/imgctl/imgctl/internal/artifact/ledger"
	"github.com/imgctl/imgctl/internal/artifact/netboot"
	"github.com/imgctl/imgctl/internal/publish/store"
)

// hasNetboot reports whether a site has, or had, machines that boot by PXE.
func hasNetboot(l ledger.Ledger) bool {
	return slices.ContainsFunc(l.Releases, func(r ledger.Release) bool { return r.Netboot })
}

// netbootIndex returns the iPXE script that machines start from. A site that never had such machines gets none.
func (r reader) netbootIndex(ctx context.Context, l ledger.Ledger) ([]store.Object, error) {
	if !hasNetboot(l) {
		return nil, nil
	}
	var heads []netboot.Head
	for _, head := range l.Heads() {
		if !head.Netboot {
			continue
		}
		signed, err := r.release(ctx, head.Digest)
		if err != nil {
			return nil, err
		}
		heads = append(heads, netboot.Head{Digest: head.Digest, Channels: head.Channels, Release: signed.Release})
	}
	return []store.Object{store.Text(netboot.IndexName, netboot.Index(heads))}, nil
}

// checkNetbootIndex compares a site's iPXE script with what it should be, which iPXE itself cannot.
func (r reader) checkNetbootIndex(ctx context.Context, l ledger.Ledger) error {
	derived, err := r.netbootIndex(ctx, l)
	if err != nil || derived == nil {
		return err
	}
	there, err := store.Read(ctx, r.from, netboot.IndexName)
	if err == nil && !bytes.Equal(there, derived[0].Data) {
		return damage{netboot.IndexName, errNotDerived}
	}
	return damageIfMissing(netboot.IndexName, err)
}
