package qemutests

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/imgctl/imgctl/internal/artifact/feed"
	"github.com/imgctl/imgctl/internal/artifact/sign"
	"github.com/imgctl/imgctl/internal/base/hostpath"
	"github.com/imgctl/imgctl/internal/lab/guest"
)

// A mishap answers in place of the feed, for the files with a suffix.
type mishap struct {
	suffix string
	// answer gets the bytes of the published file.
	answer func(w http.ResponseWriter, request *http.Request, file []byte)
}

// The mishaps of a layer image. The guest's view is what is checked, so they ignore errors.
var (
	changedByte = &mishap{".raw", func(w http.ResponseWriter, _ *http.Request, file []byte) {
		_, _ = (&flipper{ResponseWriter: w, left: int64(len(file) / 2)}).Write(file)
	}}
	cutOff = &mishap{".raw", func(w http.ResponseWriter, _ *http.Request, file []byte) {
		sendHalf(w, file)
	}}
	stalled = &mishap{".raw", func(w http.ResponseWriter, request *http.Request, file []byte) {
		sendHalf(w, file)
		<-request.Context().Done()
	}}
)

// sendHalf announces a whole file, and sends half of it.
func sendHalf(w http.ResponseWriter, file []byte) {
	w.Header().Set("Content-Length", strconv.Itoa(len(file)))
	_, _ = w.Write(file[:len(file)/2])
	_ = http.NewResponseController(w).Flush()
}

// A faultyFeed is a published directory with at most one mishap at a time.
type faultyFeed struct {
	dir     string
	current atomic.Pointer[mishap]
}

func (f *faultyFeed) read(name string) []byte {
	file, _ := os.ReadFile(filepath.Join(f.dir, name)) // Without the file, the guest gives the wrong reason.
	return file
}

// around passes the requests that meet no mishap on to files.
func (f *faultyFeed) around(files http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if m := f.current.Load(); m != nil && strings.HasSuffix(request.URL.Path, m.suffix) {
			m.answer(w, request, f.read(request.URL.Path))
			return
		}
		files.ServeHTTP(w, request)
	})
}

// has replaces the mishap. With nil, the feed is sound.
func (f *faultyFeed) has(m *mishap) guest.Action {
	return func() error {
		f.current.Store(m)
		return nil
	}
}

// signedBy replaces the signature with a key's own, over the manifest and some more text.
func (f *faultyFeed) signedBy(key sign.Key, more string) guest.Action {
	return f.has(&mishap{feed.SignatureName, func(w http.ResponseWriter, _ *http.Request, _ []byte) {
		signature, _ := key.Sign(append(f.read(feed.Dir("probe")+"/"+feed.ManifestName), more...))
		_, _ = w.Write(signature)
	}})
}

// fillsDisk leaves less room than the layer "probe" needs, for root too.
const fillsDisk = `head -c 500K /dev/zero >/var/room
	fallocate --length "$(($(stat -f -c '%f * %S' /var)))" /var/filler || true
	cat /dev/zero >/var/filler-rest || true
	rm /var/room`

// updateFaults offers a newer version, and has something go wrong with try after try.
func updateFaults(ctx context.Context, r *rig) error {
	_, stranger, err := newKey()
	if err != nil {
		return err
	}
	p, err := r.newPublisher(ctx)
	if err != nil {
		return err
	}
	served := &faultyFeed{dir: p.public}
	g, err := bootProbe(r, p, served.around)
	if err != nil {
		return err
	}
	refused := func(reason string) guest.Action {
		return g.Does(fmt.Sprintf(`if said=$(%s 2>&1); then false; fi; echo "$said"; [[ $said =~ %s ]]`, updater, reason))
	}
	refusedAsCutOff := refused("(partial.file|size.mismatch|Transfer.failed)")
	stillOld := g.Does(runs("probe", "1.31.2"), staged("probe", "1.31.2"))
	// The name of an unfinished download starts with ".#", or from systemd 260 on with ".sysupdate.partial.".
	halfDownloaded := `test -n "$(find ` + hostpath.ExtensionImage("probe", "") + ` -type f -name '.*' -size +500k)"`
	// A try that leaves these files as they were cannot change the next boot, so one reboot stands for all such tries.
	// The ledger has a signature of its own, so the node hears it whatever is wrong with the feed.
	const files = "find " + hostpath.ExtensionImages + " " + hostpath.ExtensionLinks + ` /etc/sysupdate.* ! -name .ledger \
		-printf '%p %l\n' -type f -exec cksum {} +`
	untouched := g.Does(files + " | diff /run/files -")
	const (
		nothing = " changes no file of the layer"
		stays   = " leaves the old version running after a reboot"
	)
	return r.checks.see(
		that("the node boots, and a newer version is published",
			g.Login,
			g.Does(trustsSite, timerRuns, files+" >/run/files"),
			p.offers(bothKeys, "1.31.3")),
		that("a bad signature"+nothing, served.signedBy(p.key, "\n"), refused("BAD.signature"), untouched),
		that("an unknown key"+nothing, served.signedBy(stranger, ""), refused("No.public.key"), untouched),
		that("a changed byte"+nothing, served.has(changedByte), refused("Checksum.*(did.not|t).(check|match)"), untouched),
		that("a cut-off download"+nothing, served.has(cutOff), refusedAsCutOff, untouched),
		that("a full disk"+stays,
			served.has(nil),
			g.Does(fillsDisk),
			refused("Failed.to.write.file"), // systemd calls a short write an input/output error.
			g.Reboot,
			stillOld,
			g.Does("rm /var/filler*")),
		that("a power cut in mid-download"+stays,
			served.has(stalled),
			g.Does("systemctl start --no-block "+hostpath.UpdateUnit),
			g.Soon(halfDownloaded, "sync"),
			g.CutPower,
			stillOld),
		that("with nothing in the way the update succeeds, and no unfinished file is left",
			served.has(nil),
			g.Does(timerRuns, kept("1.31.2", "1.31.3")),
			g.Reboot,
			g.Does(runs("probe", "1.31.3"))),
		// From systemd 260 on, sysupdate by itself would never try that version again.
		that("after a download that breaks, the next try takes the same version",
			p.offers(bothKeys, "1.31.4"),
			served.has(cutOff),
			refusedAsCutOff,
			served.has(nil),
			g.Does(timerRuns, staged("probe", "1.31.4"), kept("1.31.2", "1.31.3", "1.31.4"))),
	)
}
