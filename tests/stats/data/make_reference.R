# Simulates tables of plateaus, and saves what lmerTest and emmeans make of them.
# Run in this folder: Rscript make_reference.R
suppressMessages({library(lmerTest); library(emmeans)})
emm_options(lmer.df = "satterthwaite", msg.interaction = FALSE)
set.seed(1)

simulate <- function(n_participants, n_models, n_concepts, concept_sd, missing = 0) {
  d <- expand.grid(concept = 1:n_concepts, model = 1:n_models,
                   participant = 1:n_participants)
  noise <- rnorm(nrow(d), sd = 60)
  # Too little spread between concepts puts their variance on the boundary.
  if (concept_sd == 0) noise <- noise - 0.8 * ave(noise, d$concept)
  d$plateau <- 20 * round((350 + 20 * d$model + 4 * d$model * d$participant + noise +
                           rnorm(n_concepts, sd = concept_sd)[d$concept]) / 20)
  d$plateau[runif(nrow(d)) < 2 * missing * d$model / n_models] <- NA
  d$model <- c("V1", "V2", "V4", "IT", "words")[d$model]
  d$participant <- if (n_participants > 1) paste0("p", d$participant) else NA
  d
}

tables <- list(
  balanced = simulate(1, 5, 12, 50),
  unbalanced = simulate(1, 5, 14, 50, 0.2),
  zero_variance = simulate(1, 4, 10, 0),
  large_variance = simulate(1, 3, 8, 900, 0.1),
  group_balanced = simulate(3, 3, 8, 30),
  group_unbalanced = simulate(3, 4, 10, 50, 0.2),
  group_zero_variance = simulate(2, 3, 10, 0, 0.15)
)

results <- list()
keep <- function(kind, name, rows) {
  results[[kind]] <<- rbind(results[[kind]], data.frame(table = name, rows))
}
marginal <- function(fit, by) {
  s <- as.data.frame(emmeans(fit, by))
  data.frame(participant = if ("participant" %in% by) s$participant else NA,
             model = if ("model" %in% by) s$model else NA,
             mean = s$emmean, se = s$SE, df = s$df, low = s$lower.CL, high = s$upper.CL)
}

for (name in names(tables)) {
  d <- tables[[name]]
  keep("tables", name, d)
  grouped <- !anyNA(d$participant)
  fit <- if (grouped) {
    lmer(plateau ~ participant * model + (1 | concept), d)
  } else {
    lmer(plateau ~ model + (1 | concept), d)
  }
  a <- anova(fit, type = 3)
  keep("anova", name, data.frame(
    term = rownames(a), F = a$`F value`, df1 = a$NumDF, df2 = a$DenDF, p = a$`Pr(>F)`,
    concept_sd = attr(VarCorr(fit)$concept, "stddev")[[1]], residual_sd = sigma(fit)))
  keep("means", name, marginal(fit, "model"))
  if (grouped) {
    keep("means", name, marginal(fit, "participant"))
    keep("means", name, marginal(fit, c("participant", "model")))
  }
  s <- as.data.frame(pairs(emmeans(fit, "model"), adjust = "tukey"))
  keep("contrasts", name, data.frame(
    pair = s$contrast, estimate = s$estimate, se = s$SE, df = s$df, p = s$p.value))
  s <- test(emmeans(fit, "model"), null = 380, side = ">")
  keep("onsets", name, data.frame(model = s$model, onset = 380, t = s$t.ratio,
                                  p = s$p.value))
}

for (kind in names(results)) {
  rows <- results[[kind]]
  rows[] <- lapply(rows, function(x) if (is.double(x)) signif(x, 8) else x)
  write.csv(rows, paste0(kind, ".csv"), row.names = FALSE, quote = FALSE, na = "")
}
packages <- c("base", "lme4", "lmerTest", "emmeans")
writeLines(paste(packages, sapply(packages, function(p) format(packageVersion(p)))),
           "versions.txt")
