package external

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"

	"gatebench/internal/programs"
)

var nginxCommand = []string{"nginx", "-e", "stderr", "-p", "${GATEWAY_DIR}", "-c", "${GATEWAY_CONFIG}"}

// nginxValues writes what nginx's configuration language cannot: a block for each backend.
func nginxValues(backendAddresses []string) (map[string]string, error) {
	var upstreams, locations strings.Builder
	for i, address := range backendAddresses {
		fmt.Fprintf(&upstreams, "upstream backend%d { server %s max_fails=0; keepalive 8192; keepalive_requests 1000000000; }\n", i+1, address)
		fmt.Fprintf(&locations, "location = /call%d { internal; proxy_pass http://backend%[1]d/; }\n", i+1)
	}
	common, err := files.ReadFile("nginx-common.conf")
	modules, _ := luaModules() // Check has refused the flows that need them
	return map[string]string{
		"GATEWAY_NGINX_LUA":       modules,
		"GATEWAY_NGINX_COMMON":    string(common),
		"GATEWAY_NGINX_UPSTREAMS": upstreams.String(),
		"GATEWAY_NGINX_LOCATIONS": locations.String(),
	}, err
}

var modulesPath = regexp.MustCompile(`--modules-path=(\S+)`)

// luaModules gives the directives that load Lua; none if it is built in, as in OpenResty.
var luaModules = sync.OnceValues(func() (string, error) {
	program, err := programs.Find("nginx")
	if err != nil {
		return "", err
	}
	build, _ := exec.Command(program, "-V").CombinedOutput()
	if strings.Contains(string(build), "openresty") {
		return "", nil
	}
	if match := modulesPath.FindSubmatch(build); match != nil {
		kit, lua := filepath.Join(string(match[1]), "ndk_http_module.so"), filepath.Join(string(match[1]), "ngx_http_lua_module.so")
		if _, err := os.Stat(lua); err == nil {
			return fmt.Sprintf("load_module %s;\nload_module %s;", kit, lua), nil
		}
	}
	return "", errors.New("nginx has no Lua module; install it (apt install libnginx-mod-http-lua) or use OpenResty's nginx")
})
