package browser

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"syscall"
	"testing"

	"github.com/shardfleet/shardfleet/e2e/internal/fleettest"
	"github.com/shardfleet/shardfleet/e2e/internal/port"
	"github.com/shardfleet/shardfleet/e2e/internal/process"
)

var (
	must        = fleettest.Must
	screenshots = flag.String("screenshots", "", "a folder in which to save a picture of each state")
)

// object is a JSON object of the WebDriver protocol.
type object = map[string]any

// browser is one WebDriver session.
type browser struct {
	t   *testing.T
	url string
}

func startBrowser(t *testing.T) *browser {
	t.Helper()
	chromium, errChromium := exec.LookPath("chromium")
	driver, errDriver := exec.LookPath("chromedriver")
	if err := errors.Join(errChromium, errDriver); err != nil {
		t.Fatalf("%v\nOn Debian: apt-get install chromium chromium-driver", err)
	}
	addr, err := port.Reserve()
	must(t, err)
	t.Cleanup(addr.Release)
	dir := fleettest.Dir(t)
	server, err := process.Start(exec.Command(driver, "--port="+strconv.Itoa(int(addr.Port()))), filepath.Join(dir, "chromedriver.log"))
	must(t, err)
	t.Cleanup(func() {
		_ = syscall.Kill(-server.PID(), syscall.SIGKILL) // Chromium is in its driver's process group.
		server.Kill()
	})

	b := &browser{t: t, url: "http://" + addr.String()}
	fleettest.Eventually(t, "chromedriver", func(ctx context.Context) error { return b.call(ctx, http.MethodGet, "/status", nil, nil) })
	args := []string{
		"--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking", "--disable-component-update", "--disable-sync",
		"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--force-prefers-reduced-motion", "--user-data-dir=" + filepath.Join(dir, "profile"),
		"--remote-debugging-pipe", // It then exits with its driver, even if the test is killed.
	}
	if os.Geteuid() == 0 {
		args = append(args, "--no-sandbox") // Chromium does not start as root otherwise.
	}
	var session struct{ SessionID string }
	b.post("/session", object{"capabilities": object{"alwaysMatch": object{
		"goog:chromeOptions": object{"binary": chromium, "args": args},
		"goog:loggingPrefs":  object{"browser": "SEVERE"},
	}}}, &session)
	b.url += "/session/" + session.SessionID
	t.Cleanup(func() {
		ctx, cancel := context.WithTimeout(context.Background(), fleettest.Patience)
		defer cancel()
		must(t, b.call(ctx, http.MethodDelete, "", nil, nil))
	})
	return b
}

func (b *browser) step(name string, test func(*testing.T, *browser)) {
	b.t.Run(name, func(t *testing.T) { test(t, &browser{t, b.url}) })
}

func (b *browser) call(ctx context.Context, method, path string, params object, result any) error {
	var body bytes.Buffer
	if params != nil {
		if err := json.NewEncoder(&body).Encode(params); err != nil {
			return err
		}
	}
	req, err := http.NewRequestWithContext(ctx, method, b.url+path, &body)
	if err != nil {
		return err
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	var answer struct{ Value json.RawMessage }
	switch err := json.NewDecoder(resp.Body).Decode(&answer); {
	case err == nil && resp.StatusCode != http.StatusOK:
		return fmt.Errorf("%s %s: %.600s", method, path, answer.Value)
	case err != nil || result == nil:
		return err
	}
	return json.Unmarshal(answer.Value, result)
}

func (b *browser) post(path string, params object, result any) {
	b.t.Helper()
	must(b.t, b.call(b.t.Context(), http.MethodPost, path, params, result))
}

func (b *browser) open(url string) { b.post("/url", object{"url": url}, nil) }

// visit follows a link to a view, which does not load the page again.
func (b *browser) visit(hash string) {
	b.post("/execute/sync", object{"script": "location.hash = arguments[0]", "args": []string{hash}}, nil)
}

func (b *browser) click(selector string) { b.post(b.element(selector)+"/click", object{}, nil) }

// WebDriver's codes for keys.
const (
	keyEnter = "\ue007"
	keyDown  = "\ue015"
)

// press types into whatever has the focus.
func (b *browser) press(keys string) {
	var actions []object
	for _, key := range keys {
		actions = append(actions, object{"type": "keyDown", "value": string(key)}, object{"type": "keyUp", "value": string(key)})
	}
	b.post("/actions", object{"actions": []object{{"type": "key", "id": "keyboard", "actions": actions}}}, nil)
}

// emulate sets the window's size, and the light or dark scheme.
func (b *browser) emulate(width, height int, scheme string) {
	b.post("/goog/cdp/execute", object{"cmd": "Emulation.setDeviceMetricsOverride", "params": object{"width": width, "height": height, "deviceScaleFactor": 1, "mobile": false}}, nil)
	b.post("/goog/cdp/execute", object{"cmd": "Emulation.setEmulatedMedia", "params": object{"features": []object{{"name": "prefers-color-scheme", "value": scheme}}}}, nil)
}

// element returns the path under which the first match of a selector takes commands.
func (b *browser) element(selector string) string {
	var found map[string]string
	b.post("/element", object{"using": "css selector", "value": selector}, &found)
	return "/element/" + found["element-6066-11e4-a52e-4f735466cecf"]
}

// await waits until a JavaScript expression, as a string, matches a pattern.
func (b *browser) await(expression, pattern string) {
	b.t.Helper()
	fleettest.Eventually(b.t, fmt.Sprintf("%s to match %q", expression, pattern), func(ctx context.Context) error {
		var got string
		if err := b.call(ctx, http.MethodPost, "/execute/sync", object{"script": "return String(" + expression + ")", "args": []string{}}, &got); err != nil {
			return err
		}
		if !regexp.MustCompile(pattern).MatchString(got) {
			return fmt.Errorf("it is %q", got)
		}
		return nil
	})
}

// awaitText looks only at what the user can see.
func (b *browser) awaitText(selector, pattern string) {
	b.t.Helper()
	b.await(fmt.Sprintf(`[...document.querySelectorAll(%q)].filter((e) => e.checkVisibility()).map((e) => e.innerText).join("\n")`, selector), pattern)
}

func (b *browser) awaitCount(selector string, count int) {
	b.t.Helper()
	b.await(fmt.Sprintf("document.querySelectorAll(%q).length", selector), fmt.Sprintf("^%d$", count))
}

// expectNoErrors fails on any exception, failed request or breach of the content policy so far.
func (b *browser) expectNoErrors() {
	b.t.Helper()
	var entries []struct{ Message string }
	if b.post("/se/log", object{"type": "browser"}, &entries); len(entries) > 0 {
		b.t.Errorf("the browser's console has errors: %q", entries)
	}
}

func (b *browser) screenshot(name string) {
	b.t.Helper()
	if *screenshots != "" {
		var png []byte
		must(b.t, b.call(b.t.Context(), http.MethodGet, "/screenshot", nil, &png))
		must(b.t, os.WriteFile(filepath.Join(*screenshots, name+".png"), png, 0o600))
	}
}
