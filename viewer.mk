# The viewer's JavaScript and the VS Code extension. These targets need Node.js 20 or later.

NODE_TOOLS := node_modules/.installed
JS_SOURCES := "irlens_instrument/report/viewer/static/**/*.{js,css}" "editors/vscode/**/*.js"

.PHONY: typecheck-js format-js vsix dagre

$(NODE_TOOLS): package.json
	npm install --no-package-lock --no-audit --no-fund --ignore-scripts --loglevel=error
	@touch $@

typecheck-js: $(NODE_TOOLS)
	node_modules/.bin/tsc -p .
	node_modules/.bin/tsc -p editors/vscode
	node_modules/.bin/prettier --log-level=warn --check $(JS_SOURCES)
	node --test --test-reporter=dot editors/vscode/test/*.test.js

format-js: $(NODE_TOOLS)
	node_modules/.bin/prettier --log-level=warn --write $(JS_SOURCES)

vsix: $(NODE_TOOLS)
	@rm -rf build/vsix && mkdir -p build/vsix dist
	@cp LICENSE $(addprefix editors/vscode/,*.js package.json README.md) build/vsix
	cd build/vsix && ../../node_modules/.bin/vsce package --no-dependencies --allow-missing-repository -o ../../dist/irlens.vsix

# The graph's layout library, as every page holds it: dagre's own minified build, after its licence.
DAGRE := 3.1.5
dagre:
	@rm -rf build/dagre && mkdir -p build/dagre
	cd build/dagre && tar xzf "$$(npm pack --silent @dagrejs/dagre@$(DAGRE))"
	{ echo "/*! @dagrejs/dagre $(DAGRE)"; cat build/dagre/package/LICENSE; echo "*/"; \
	  sed '/^\/\*! For license/,$$d' build/dagre/package/dist/dagre.min.js; } \
	  > irlens_instrument/report/viewer/static/vendor/dagre.js.txt
