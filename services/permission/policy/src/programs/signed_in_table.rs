//! The programs that work only with the person's sign-in, and the forms in which they only read.
//!
//! In these lists commas separate commands, and `|` the choices for one word.

/// The sandbox hides the keys, tokens and sockets that these need.
pub(super) const SIGNED_IN: &str = "git push|fetch|pull|ls-remote|send-email, gh|glab|hub|tea, \
    ssh|scp|sftp|mosh, docker|docker-compose|podman|podman-compose|nerdctl, \
    kubectl|oc|eksctl|argocd|flux, \
    helm install|upgrade|uninstall|rollback|list|ls|status|history|get|push|registry, \
    aws|gcloud|gsutil|bq|az|doctl|hcloud|fly|flyctl|heroku|railway|vercel|netlify|pulumi, \
    terraform|tofu|terragrunt plan|apply|destroy|import|refresh|state|output, \
    cdk|sam|serverless|sls|firebase|wrangler deploy|destroy|delete|remove|secret|login|whoami, \
    npm|pnpm|yarn|bun publish|unpublish|deprecate|dist-tag|owner|access|token|login|whoami, \
    cargo publish|yank|owner|login, twine upload, gem push|yank, uv|poetry|hatch|flit publish";

/// Some reading forms of a program.
pub(super) struct Reader {
    /// A `*` in a word stands for any text without a verb that changes something.
    pub commands: &'static str,
    /// The only options that it may have. If empty, any but those of `never`.
    pub only: &'static str,
    /// Options that name another server, other settings or a file, or that show a credential.
    pub never: &'static str,
}

/// These look like reading forms, but print a service's variables, start-up script or password.
pub(super) const SHOWS_SECRETS: &str = "lambda list-functions|list-versions-by-function, \
    ecs describe-task-definition|describe-tasks, batch describe-job-definitions|describe-jobs, \
    ec2 describe-instance-attribute|describe-launch-template-versions|describe-vpn-connections, \
    autoscaling describe-launch-configurations, cloudformation describe-stacks, \
    elasticbeanstalk describe-configuration-settings, apprunner describe-service, \
    amplify list-apps|list-branches, cognito-idp describe-user-pool-client|describe-identity-provider, \
    run services|revisions|jobs, functions list|describe, appsettings|connection-string list";

/// Options that may come before the subcommand, each with a value.
pub(super) const SELECTORS: &str = "-n --namespace --context --profile --region --project";

#[rustfmt::skip]
pub(super) const READERS: &[Reader] = &[
    Reader {
        commands: "git fetch|ls-remote",
        only: "-q --quiet -v --verbose --all -p --prune -t --tags --no-tags --depth --deepen --unshallow \
            --dry-run -h --heads --branches --refs --exit-code --symref --sort",
        never: "",
    },
    Reader {
        commands: "gh|glab pr|mr|issue|run|release|repo|workflow|label|gist|project|cache|ruleset|ci \
            view|list|ls|diff|checks|status|watch, gh search|status",
        only: "",
        never: "--hostname",
    },
    Reader { commands: "gh|glab auth status", only: "-a --active", never: "" },
    Reader {
        commands: "gh|glab api",
        only: "-q --jq -t --template -H --header -i --include --paginate --slurp --silent --cache",
        never: "",
    },
    Reader {
        commands: "docker|podman ps|images|logs|version|info|stats|top|port, \
            docker|podman container|image|volume|network|context ls|list",
        only: "-a --all -q --quiet -aq -qa -f --filter --format --no-trunc -n --last -l --latest -s --size \
            --digests --tail --since --until -t --timestamps --follow --details --no-stream",
        never: "",
    },
    Reader {
        commands: "kubectl|oc get|describe|logs|top|explain|version|api-resources|events, \
            kubectl|oc config current-context|get-contexts, helm list|ls|status|history",
        only: "-n --namespace -A --all-namespaces --context -o --output -l --selector --field-selector \
            -c --container --all-containers -p --previous --tail --since --timestamps --sort-by \
            --show-labels --no-headers -w --watch --follow --client",
        never: "",
    },
    Reader {
        commands: "aws * describe-*|list-*, aws s3 ls, aws sts get-caller-identity, aws logs tail, \
            gcloud|az * list|describe|show, gcloud|az * * list|describe|show, gcloud|az * * * list|describe|show",
        only: "",
        never: "--endpoint-url --debug --log-http --verbosity --flags-file --ca-bundle --no-verify-ssl",
    },
];
